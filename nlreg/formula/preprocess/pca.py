"""Principal components of the standardised numeric main effects."""

from dataclasses import replace

import numpy as np

from nlreg.data.table import Table
from nlreg.errors import check_count, check_number, counted
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.syntax import Name
from nlreg.formula.preprocess.stage import Stage, stacked, standardize
from nlreg.records import Floats, record, shapes


@record("pca_step")
class Components:
    """New columns `names`: the standardised `sources`, times a row of `loadings` for each."""

    sources: tuple[str, ...]
    means: Floats
    deviations: Floats
    loadings: Floats
    names: tuple[str, ...]
    sentence: str

    def validate(self) -> None:
        sizes = {"p": len(self.sources), "k": len(self.names)}
        shapes(self, sizes, means="p", deviations="p", loadings="kp")

    def __call__(self, table: Table) -> Table:
        centred = stacked(table, self.sources)
        centred -= self.means[:, None]
        scores = dict(zip(self.names, (self.loadings / self.deviations) @ centred, strict=True))
        return Table(table.columns | scores, table.n, table.held_out)


def pca(stage: Stage, thresh: float = 0.95, components: int | None = None) -> Components:
    """Replace the plain numeric main effects by their leading principal components.

    That many `components` are kept, or else enough to explain over `thresh` of the variance and,
    as in caret, at least two. Each component's largest loading is positive.
    """
    thresh = check_number("thresh of 'pca'", thresh, above=0, most=1)
    plain = {
        node.name: term
        for term in stage.blueprint.terms
        if len(term) == 1 and isinstance(node := term[0].expression, Name)
        if stage.is_number(node.name)
    }
    sources = tuple(sorted(plain))  # so that the order of the columns settles no sign
    rows = stacked(stage.table, sources)
    means, deviations = standardize(rows)
    variances, loadings = _principal_axes(rows)
    shares = np.cumsum(variances) / variances.sum()
    if components is None:
        kept = max(int(np.searchsorted(shares, thresh, side="right")) + 1, 2)
    else:
        kept = check_count("components of 'pca'", components)
    loadings = loadings[:kept]
    if not len(loadings):
        sentence = "pca found no numeric main effects that vary, and changed nothing"
        return Components(
            sources=sources,
            means=means,
            deviations=deviations,
            loadings=loadings,
            names=(),
            sentence=sentence,
        )
    largest = np.abs(loadings).round(9).argmax(axis=1)
    loadings = loadings * np.sign(loadings[np.arange(len(loadings)), largest])[:, None]
    prefix = "PC"
    while any(f"{prefix}{j + 1}" in stage.table.columns for j in range(len(loadings))):
        prefix += "."
    names = tuple(f"{prefix}{j + 1}" for j in range(len(loadings)))
    variables = tuple(dict.fromkeys(name for term in plain.values() for name in term[0].variables))
    replaced = set(plain.values())
    others = (term for term in stage.blueprint.terms if term not in replaced)
    terms = (*((Input(name, Name(name), variables),) for name in names), *others)
    stage.blueprint = replace(stage.blueprint, terms=terms)
    sentence = (
        f"pca replaced {counted(len(sources), 'predictor')} by {counted(len(names), 'component')}, "
        f"with {shares[len(names) - 1]:.1%} of their standardised variance"
    )
    return Components(
        sources=sources,
        means=means,
        deviations=deviations,
        loadings=np.ascontiguousarray(loadings),
        names=names,
        sentence=sentence,
    )


def _principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The non-zero sums of squares along the axes, largest first, and the axes as rows."""
    wide = len(rows) > rows.shape[1]
    values, vectors = np.linalg.eigh(rows.T @ rows if wide else rows @ rows.T)
    kept = np.flatnonzero(values > 1e-12 * values.max(initial=0))[::-1]
    values, vectors = values[kept], vectors[:, kept]
    return values, (rows @ vectors / np.sqrt(values) if wide else vectors).T

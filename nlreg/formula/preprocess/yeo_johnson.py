"""The power transformation of Yeo and Johnson (2000, Biometrika 87:954)."""

import math

import numpy as np

from nlreg.data.table import Table
from nlreg.errors import check_flag, counted
from nlreg.formula.design.blueprint import modelled_inputs
from nlreg.formula.language.syntax import Call, Name, Node, names_in, walk
from nlreg.formula.preprocess.stage import Stage, naming
from nlreg.records import Floats, record

_LIMITS = (-5.0, 5.0)
# Terms that place their own knots or scale, and so mean the same on a transformed variable.
_ADAPTIVE = ("bs", "ns", "poly", "scale", "tp", "pw")
# Values that vary by less than this share of their size have too few digits left to model.
_LEAST_VARIATION = 1e-6


@record("yeo_johnson_step")
class Powers:
    """For each column, (λ, centre, scale): the transformation, with λ, of (x − centre)/scale."""

    powers: dict[str, tuple[float, float, float]]
    sentence: str

    def __call__(self, table: Table) -> Table:
        changed = {
            name: transform((np.asarray(table.columns[name]) - centre) / scale, power)
            for name, (power, centre, scale) in self.powers.items()
        }
        return Table(table.columns | changed, table.n, table.held_out)


def transform(x: Floats, power: float) -> Floats:
    """((1 + x)^λ − 1)/λ for x ≥ 0, and −((1 − x)^(2 − λ) − 1)/(2 − λ) below."""
    return np.sign(x) * _box_cox(np.log1p(np.abs(x)), np.where(x >= 0, power, 2 - power))


def _box_cox(logs: Floats, power: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(power == 0, logs, np.expm1(np.minimum(power * logs, 300)) / power)


def best_power(x: Floats) -> float:
    """The λ at which the transformed values are most likely to be normal."""
    from scipy.optimize import minimize_scalar

    sign, logs = np.where(x >= 0, 1.0, -1.0), np.log1p(np.abs(x))
    mean_signed_log = float(np.mean(sign * logs))
    # On one side of zero, centring the logs changes the result by a known factor, and keeps digits.
    shift = float(logs.mean()) if sign.min() == sign.max() else 0.0

    def deviance(power: float) -> float:
        powers = np.where(sign > 0, power, 2 - power)
        variance = max(float(np.var(sign * _box_cox(logs - shift, powers))), 1e-300)
        return math.log(variance) + 2 * powers[0] * shift - 2 * (power - 1) * mean_signed_log

    return float(minimize_scalar(deviance, bounds=_LIMITS, options={"xatol": 1e-8}).x)


def _adapts(node: Node) -> bool:
    """Whether an expression names no position on its variable's axis."""
    if isinstance(node, Call) and node.tests_missing:
        return True
    if not isinstance(node, Call) or node.function not in _ADAPTIVE:
        return isinstance(node, Name)
    # knots, breaks, Boundary.knots, center and continuity, however they are abbreviated.
    placed = any(key.lower().startswith(("k", "b", "c")) for key in node.keys)
    return not placed and not any(len(list(walk(each))) > 1 for each in node.arguments)


def yeo_johnson(stage: Stage, standardize: bool = False) -> Powers:
    """Transform each numeric predictor of more than two values toward normality.

    With `standardize`, the predictor is centred and scaled first, so that its units do not matter.
    A variable inside an expression such as log(x) or I(x > 30) is left as it is.
    """
    standardize = check_flag("standardize of 'yeo_johnson'", standardize)
    inputs = [*modelled_inputs(stage.blueprint), *stage.blueprint.offsets]
    fixed = {
        n for each in inputs if not _adapts(each.expression) for n in names_in(each.expression)
    }
    for smooth in stage.blueprint.smooths:
        for key, each in zip(smooth.keys, smooth.arguments, strict=True):
            if key == "by" or "knots" in smooth.keys:
                fixed.update(each.variables)
    powers = {}
    for name in filter(stage.is_number, stage.predictors()):
        x = np.asarray(stage.table.columns[name])
        if name in fixed or ((x == x.min()) | (x == x.max())).all():
            continue
        if not standardize and _varies(x) and _varies(transform(x, power := best_power(x))):
            powers[name] = power, 0.0, 1.0
        else:
            centre, scale = float(x.mean()), float(x.std(ddof=1))
            powers[name] = best_power((x - centre) / scale), centre, scale
    shown = [f"{name} (λ = {power:.2f})" for name, (power, _, _) in powers.items()]
    sentence = f"yeo_johnson transformed {counted(len(powers), 'predictor')}{naming(shown, 3)}"
    return Powers(powers, sentence)


def _varies(values: Floats) -> bool:
    return bool(values.std() > _LEAST_VARIATION * np.abs(values).mean())

"""The tables, sentences and equation in which a network is reported."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nlreg.errors import first_few
from nlreg.models.base.learner_summary import LearnerSummary
from nlreg.models.base.response import family_field
from nlreg.models.nnet.fitted import FittedNnet
from nlreg.models.nnet.network import BIAS, OUTPUT, Network, named_layers
from nlreg.models.nnet.problem import standardisation_of
from nlreg.models.nnet.training import HELD_OUT_SHARE
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.equation import Equation, Name, Summand
from nlreg.report.rounding import format_number

EQUATION_WEIGHTS = 120
_UNITS_SHOWN, _ROWS_SHOWN = 7, 12


def _layer_tables(
    networks: Sequence[Network], inputs: Sequence[str], standardized: bool, output_note: str
) -> Iterator[doc.Table]:
    """The first network's weights: a table for each layer, with a column for each unit."""
    scale = "standardised " if standardized else ""
    which = f" (network 1 of {len(networks)})" if len(networks) > 1 else ""
    for depth, (sources, units, weights) in enumerate(named_layers(networks[0], inputs), 1):
        shown = zip(units[:_UNITS_SHOWN], weights, strict=False)
        columns = (doc.Column(unit, "Weight" if unit == OUTPUT else unit, w) for unit, w in shown)
        name, title = f"layer_{depth}", f"Weights into hidden layer {depth}"
        note = "Each unit is the logistic function of its weighted sum."
        if depth > len(networks[0].hidden):
            name, title, note = "output", "Weights into the output", output_note
        elif depth == 1:
            name, title = "coefficients", f"Coefficients: weights into hidden layer 1{which}"
            note = f"Each unit is the logistic function of its weighted sum of {scale}inputs."
        if len(units) > _UNITS_SHOWN:
            note += f" The first {_UNITS_SHOWN} of {len(units)} are shown."
        advice = "tidy() has every weight." if depth == 1 else ""
        terms = doc.Column("term", "", sources, "text")
        yield doc.Table(
            name,
            title,
            (terms, *columns),
            note=note,
            shown=_ROWS_SHOWN,
            is_excerpt=True,
            advice=advice,
        )


def _relevance_table(relevance: pd.DataFrame) -> doc.Table:
    columns = (
        doc.Column("term", "", relevance["term"].tolist(), "text"),
        doc.Column("decay", "Decay", relevance["decay"].to_numpy()),
    )
    note = "The decay of the weights that leave each term; a large one switches the term off."
    return doc.Table(
        "relevance", "Automatic relevance determination", columns, note=note, shown=_ROWS_SHOWN
    )


def _mean_equation(
    response: str, link: str, networks: Sequence[Network], inputs: Sequence[str], note: str
) -> Equation:
    """The mean of the networks as one sum over all their last hidden units."""

    def summands(sources: Sequence[str], weights: Sequence[float] | Floats) -> tuple[Summand, ...]:
        pairs = zip(sources, weights, strict=True)
        return tuple(Summand(float(w), () if s == BIAS else (Name(s),)) for s, w in pairs)

    definitions: list[Equation] = []
    total: dict[str, float] = {}
    for network in networks:
        *hidden, (sources, _, output) = named_layers(network, inputs, len(definitions) + 1)
        for below, units, layer in hidden:
            for unit, weights in zip(units, layer, strict=True):
                definitions.append(Equation(unit, summands(below, weights), link="logit"))
        for source, weight in zip(sources, output[0], strict=True):
            total[source] = total.get(source, 0.0) + weight / len(networks)
    right = summands(list(total), list(total.values()))
    return Equation(response, right, link, note=note, definitions=tuple(definitions))


class NnetSummary(LearnerSummary[FittedNnet]):
    """The first network's weights by layer, the average slopes, and how training ended."""

    title = "Neural network"

    @property
    def leads_with_coefficients(self) -> bool:
        return True

    @property
    def output_units(self) -> str:
        family = self.fit.family
        if family.is_categorical:
            return "softmax outputs" if family.is_multivariate else "a logistic output"
        return "a linear output" if family.is_linear else "an exponential output"

    @property
    def output_note(self) -> str:
        fit = self.fit
        if fit.family.is_linear:
            scale = "standardised " if fit.call.options.standardize else ""
            return f"The {scale}prediction is the weighted sum."
        constant = ""
        if fit.call.options.standardize:
            values = first_few(list(map(format_number, fit.output_scaling.center)), _UNITS_SHOWN)
            constant = f", plus the constant fit's ({values})"
        if fit.family.is_multivariate:
            return f"The classes' probabilities are the softmax of the weighted sums{constant}."
        scale = f"log odds of {self.event} are" if fit.family.is_categorical else "log mean is"
        return f"The {scale} the weighted sum{constant}."

    def coefficients(self) -> doc.Table:
        networks = self.fit.networks
        sizes = [weights.size for *_, weights in named_layers(networks[0], self.fit.design.names)]
        layers = np.repeat(np.arange(1, len(sizes) + 1), sizes)
        places = (
            doc.Column(
                "network", "Network", np.arange(1, len(networks) + 1).repeat(len(layers)), "count"
            ),
            doc.Column("layer", "Layer", np.tile(layers, len(networks)), "count"),
        )
        table = self.coefficient_table("Coefficients", "Weight")
        return replace(table, columns=(*table.columns, *places))

    def own_settings(self) -> list[doc.Field]:
        options, inputs = self.fit.call.options, len(self.fit.design.names)
        shape = "-".join(map(str, (inputs, *options.size, self.fit.output_count)))
        skip = " and skip connections" if options.skip else ""
        network = (
            f"{shape}, with logistic units{skip}; {len(self.fit.networks[0].weights):,} weights"
        )
        decay = format_number(self.fit.decay)
        if options.decay == "auto":
            decay += ", chosen by the evidence"
        if options.ard:
            decay += "; each term has its own"
        fields = [doc.Field("Network", network), doc.Field("Decay", decay)]
        if not self.fit.family.is_linear:
            fields.insert(0, family_field(self.fit.family))
        if options.repeats > 1 or options.bag:
            source = "bootstrap sample" if options.bag else "random start"
            count = "1 network" if options.repeats == 1 else f"{options.repeats:,} networks"
            fields.append(doc.Field("Average of", f"{count}, each from its own {source}"))
        return fields

    def body(self) -> list[doc.Part]:
        options = self.fit.call.options
        parts: list[doc.Part] = [
            *_layer_tables(
                self.fit.networks, self.fit.design.names, options.standardize, self.output_note
            )
        ]
        if options.ard:
            parts.append(_relevance_table(self.fit.relevance))
        return [*parts, *self.slopes()]

    def statistics(self) -> dict[str, doc.Field]:
        objective = doc.Field("Penalised loss", self.fit.objective, "number")
        return super().statistics() | {"objective": objective}

    def ending(self) -> str:
        options = self.fit.call.options
        least, most = min(self.fit.iterations), max(self.fit.iterations)
        span = f"{least:,}" if least == most else f"{least:,} to {most:,}"
        edf = "The effective df is the number of weights that the data determine despite the decay"
        if options.repeats > 1:
            edf += ", averaged over the networks"
        if not self.fit.converged:
            return f"{edf}. The fit did not converge in {options.maxit:,} iterations."
        if options.early_stopping:
            return (
                f"{edf}; it does not allow for early stopping, which came after {span} iterations."
            )
        if most == options.maxit:
            return f"{edf}. The loss had levelled off by the cap of {most:,} iterations."
        return f"{edf}. Converged." if options.ard else f"{edf}. Converged in {span} iterations."

    def methods(self) -> str:
        options = self.fit.call.options
        units = " and ".join(map(str, options.size))
        layers = "one hidden layer" if len(options.size) == 1 else "hidden layers"
        skip = ", skip connections" if options.skip else ""
        family, data = self.fit.family, "data" if self.fit.family.is_linear else "predictors"
        data = f"standardised {data}" if options.standardize else f"unstandardised {data}"
        loss = "penalised maximum likelihood"
        if not family.is_categorical:
            loss = "penalised least squares" if family.is_linear else "penalised Poisson likelihood"
        decay = format_number(self.fit.decay)
        if options.decay == "auto":
            decay += ", chosen by the Bayesian evidence (MacKay 1992)"
        sentences = [
            f"A neural network (Ripley 1996) with {layers} of {units} logistic units{skip} and "
            f"{self.output_units} was fitted to the {data} by {loss}.",
            f"The weight decay was {decay}.",
        ]
        if options.ard:
            sentences.append(
                "Each term had its own decay, by automatic relevance determination (MacKay 1994)."
            )
        if options.early_stopping:
            held_out = f"a held-out {HELD_OUT_SHARE:.0%} of the rows"
            sentences.append(f"Training stopped at the least error on {held_out}.")
        if options.repeats > 1:
            sources = "bootstrap samples" if options.bag else "random starts"
            sentences.append(
                f"The outputs of {options.repeats} networks from different {sources} were averaged."
            )
        elif options.bag:
            sentences.append("It was fitted to one bootstrap sample.")
        return " ".join(sentences)

    def equation(self) -> Equation:
        """The fitted equation in the data's own units, unless it has too many weights to read."""
        weight_count = sum(len(network.weights) for network in self.fit.networks)
        if weight_count > EQUATION_WEIGHTS or self.fit.output_count > 1:
            return super().equation()
        scales = standardisation_of(self.fit.input_scaling, self.fit.output_scaling)
        networks = [network.unstandardised(scales) for network in self.fit.networks]
        notes = ["The offset is to be added."] if self.fit.design.offsets else []
        if (limits := self.fit.input_scaling.limits) is not None:
            notes += [
                f"{name} is first brought within [{low:.7g}, {high:.7g}]."
                for name, low, high in zip(self.fit.design.names, *limits, strict=True)
                if np.isfinite([low, high]).any()
            ]
        fit = self.fit
        left = f"P({fit.event})" if fit.family.is_categorical else fit.design.response_label or ""
        return _mean_equation(left, fit.family.link, networks, fit.design.names, " ".join(notes))

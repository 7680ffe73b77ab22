"""What a summary says of AR(1) errors."""

from nlreg.models.additive.gam_summary import GamSummary
from nlreg.models.additive.series.fitted import FittedSeries
from nlreg.report import document as doc


class SeriesSummary(GamSummary[FittedSeries]):
    def settings(self) -> list[doc.Field]:
        fit, options = self.fit, self.fit.call.options
        errors = f"AR(1), rho = {self._estimate}"
        step = fit.clock.describe(options.time)
        if options.time is not None:
            step += " (inferred)" if options.time_step is None else " (given)"
        if fit.series_count > 1:
            step += f", in {fit.series_count:,} series"
            step += f" by {' and '.join(options.series)}" if options.series else ""
        return [*super().settings(), doc.Field("Errors", errors), doc.Field("Time step", step)]

    @property
    def _estimate(self) -> str:
        found = self.fit.autocorrelation
        if not self.fit.rho_is_estimated:
            return f"{found.rho:g} (given)"
        # Near 1, the digits that matter are those of 1 − ρ.
        digits = 3 if found.rho < 0.995 else 5
        rho, lower, upper = (f"{each:.{digits}f}" for each in (found.rho, found.lower, found.upper))
        return f"{rho} (95% interval {lower} to {upper}), by {self.fit.call.options.rho}"

    def statistics(self) -> dict[str, doc.Field]:
        """GCV assumes independent rows."""
        fields = {name: each for name, each in super().statistics().items() if name != "gcv"}
        return fields | {"rho": doc.Field("rho", self.fit.autocorrelation.rho, "number")}

    def ending(self) -> str:
        fit, notes = self.fit, []
        if not fit.family.is_least_squares:
            notes.append(
                "rho is the correlation of the working residuals. Such a fit has no likelihood, "
                "and so no AIC."
            )
        if fit.autocorrelation.upper == 1:
            notes.append(
                "The errors may be a random walk, which cannot be distinguished from a trend, so "
                "the level and any trend are poorly determined."
            )
        if fit.is_averaged:
            notes.append("Standard errors and p-values allow for the uncertainty of rho.")
        return " ".join([*notes, super().ending()]).strip()

    def methods(self) -> str:
        fit = self.fit
        what = "errors" if fit.family.is_least_squares else "standardised working residuals"
        within = f" within each of {fit.series_count:,} series" if fit.series_count > 1 else ""
        return (
            f"{super().methods()} The {what} followed a first-order autoregression{within}. Their "
            f"correlation over {fit.clock.describe(fit.call.options.time)} was {self._estimate}."
        )

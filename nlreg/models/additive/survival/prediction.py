"""What a Cox model predicts beyond its linear predictor, and draws from it."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame
from nlreg.data.large.opening import open_large
from nlreg.errors import DataError, NlregError, check_choice, check_count, check_number, warn
from nlreg.inference import wald
from nlreg.models.additive.survival.curves import survival
from nlreg.models.additive.survival.fitted import FittedCox
from nlreg.models.base import prediction, simulation
from nlreg.models.base.lazy_prediction import predict_lazily
from nlreg.records import Floats, Ints

_TYPES = ("response", "survival", "risk", "link", "terms", "lpmatrix", "quantile", "cdf")
_MOST_CELLS = 10**8


def predict(
    fit: FittedCox,
    newdata: Any,
    *,
    type: str,
    se: bool,
    interval: str | None,
    level: float,
    exclude: Any,
    q: Any,
    times: Any,
) -> Any:
    _check_request(type, se, interval, level, q, times)
    if (large := open_large(newdata)) is not None:
        options = {"se": se, "interval": interval, "level": level, "q": q, "times": times}
        request = partial(predict, type=type, exclude=exclude, **options)
        return predict_lazily(request, fit, fit.predictive(exclude), large, has_distribution=True)
    banded = bool(se or interval)
    if type in ("risk", "link", "terms", "lpmatrix"):
        own = "link" if type == "risk" else type
        found = prediction.predict(
            fit, newdata, type=own, se=se, interval=interval, level=level, exclude=exclude, q=None
        )
        if type != "risk":
            return found
        return pd.DataFrame(wald.exponentiated(dict(found))) if banded else np.exp(found)
    source = fit.predictive(exclude)
    scope, index = prediction.read_rows(fit, source, newdata)
    stratum = strata_of(fit, newdata)
    if type == "quantile":
        shares = [check_number("q", each, above=0, below=1) for each in np.ravel(q).tolist()]
        cumulative = -np.log1p(-np.array(shares))
        reached = fit.baseline.times_reached(source.link(scope)[:, None], stratum, cumulative)
        frame = pd.DataFrame(np.where(np.isinf(reached), np.nan, reached), index, shares)
        return frame if np.ndim(q) else frame[shares[0]]
    at = _own_times(fit, newdata)[:, None] if times is None else read_times(fit, times)[None]
    _check_size(scope.n, at.shape[1])
    band = survival(fit, source, scope, at, stratum, level if banded else None)
    if type == "cdf":
        band = {"fit": 1 - band["fit"]}
    if not np.ndim(times):
        if banded:
            return pd.DataFrame({name: values[:, 0] for name, values in band.items()}, index)
        return pd.Series(band["fit"][:, 0], index, name="cdf" if type == "cdf" else "fit")
    labels = pd.Index(np.asarray(times), name="time")
    frames = {name: pd.DataFrame(values, index, labels) for name, values in band.items()}
    return pd.concat(frames, axis=1) if banded else frames["fit"]


def _check_request(
    type: str, se: bool, interval: str | None, level: float, q: Any, times: Any
) -> None:
    check_choice("type", type, _TYPES)
    check_number("level", level, above=0, below=1)
    if interval == "prediction":
        raise NlregError(
            "A Cox model has no prediction interval, as it says nothing of times after the last "
            "event. Use type='quantile' with q=[0.1, 0.9], or interval='confidence'."
        )
    if interval is not None:
        check_choice("interval", interval, ("confidence",))
    if (q is None) == (type == "quantile"):
        raise NlregError("type='quantile' and q go together, as in q=[0.1, 0.9].")
    if times is not None and type not in ("response", "survival", "cdf"):
        raise NlregError(f"type={type!r} does not depend on times. Use type='survival'.")
    if type in ("quantile", "cdf") and (se or interval):
        raise NlregError(f"type={type!r} has no intervals. Use type='survival', which has.")


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > _MOST_CELLS:
        raise NlregError(
            f"{columns:,} values for each of {rows:,} rows are more than the limit of "
            f"{_MOST_CELLS:,}. Ask for fewer."
        )


def read_times(fit: FittedCox, times: Any) -> Floats:
    if np.ndim(times) > 1 or not np.size(times):
        raise NlregError("times must be a number or a list of numbers, such as [365, 730].")
    values = np.array([check_number("times", each) for each in np.ravel(times).tolist()])
    if fit.training is not None and values.max() > (end := fit.events.time.max()):
        warn(
            f"No row was followed beyond time {end:g}, so the model says nothing of survival to "
            f"{values.max():g}. The curves are held at their last values."
        )
    return values


def strata_of(fit: FittedCox, newdata: Any) -> Ints:
    if newdata is None:
        return fit.events.stratum
    return fit.follow_up.stratum(fit.follow_up.read(newdata, fit.follow_up.stratum_variables))


def _own_times(fit: FittedCox, newdata: Any) -> Floats:
    if newdata is None:
        return fit.events.time
    variables = fit.follow_up.time_variables
    if lacking := [each.name for each in variables if each.name not in Frame(newdata).names]:
        raise DataError(
            f"A Cox model predicts survival to each row's time, but the data have no column "
            f"{lacking[0]!r}. Give times=, or use type='link' or 'risk' for the relative hazard."
        )
    return fit.follow_up.time(fit.follow_up.read(newdata, variables))


def simulate(fit: FittedCox, new: Any, n: int, what: str, seed: int, exclude: Any) -> pd.DataFrame:
    if what not in ("response", "mean"):
        return simulation.simulate(fit, new, n, what, seed, exclude)
    n, random = check_count("n", n), np.random.default_rng(check_count("seed", seed, least=0))
    source, baseline = fit.predictive(exclude), fit.baseline
    scope, index = prediction.read_rows(fit, source, new)
    _check_size(scope.n, n)
    stratum = strata_of(fit, new)
    # A time is yet to be drawn, so its baseline has the error of the stratum's last entry.
    time = _own_times(fit, new) if what == "mean" else np.full(scope.n, np.inf)
    at, changes = baseline.positions(time, stratum), fit.draws(n, random)
    link = source.link(scope)[:, None] + source.link_changes(scope, changes)[:, :, 0]
    link -= baseline.columns[at] @ changes
    link[np.isnan(time) | (stratum < 0)] = np.nan
    if what == "response":
        drawn = baseline.times_reached(link, stratum, random.exponential(size=link.shape))
        return pd.DataFrame(drawn, index, copy=False)
    noise = random.standard_normal((len(fit.follow_up.strata) or 1, n))[stratum]
    link += noise * (np.sqrt(baseline.variance[at]) / baseline.hazard[at])[:, None]
    return pd.DataFrame(np.exp(-baseline.cumulative_hazard(link, at[:, None])), index, copy=False)

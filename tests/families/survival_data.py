"""A true proportional hazards model, from which times to an event are simulated."""

import numpy as np
import pandas as pd


def log_hazard(data):
    """u has no effect."""
    return np.sin(2 * np.pi * data.x) + 0.7 * (data.z - 0.5)


def true_survival(data, times):
    """Rows × times. The baseline is Weibull's, with each row's `shape`."""
    baseline = np.asarray(times) ** data["shape"].to_numpy()[:, None]
    return np.exp(-baseline * np.exp(log_hazard(data)).to_numpy()[:, None])


def simulate(n, seed, *, censoring=0.45, step=0.0, strata=False):
    """`censoring` is its rate. Given a `step`, the rows are seen only at its multiples."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.random((n, 3)), columns=["x", "z", "u"])
    group = random.integers(3, size=n)
    data["g"] = pd.Categorical.from_codes(group, ["a", "b", "c"])
    data["shape"] = 0.7 + 0.5 * group if strata else 1.3
    event = (random.exponential(size=n) / np.exp(log_hazard(data))) ** (1 / data["shape"])
    end = random.exponential(1 / censoring, n)
    if step:
        event, end = (np.round(np.ceil(each / step) * step, 10) for each in (event, end))
    return data.assign(time=np.minimum(event, end), status=(event <= end).astype(int))

"""From the decision values of pairs of classes to the probability of each class."""

import numpy as np
from scipy.special import expit, log_softmax

from nlreg.numerics.dense import solve
from nlreg.records import Floats, Ints, finite, record, shapes

# The precision of a slope's prior. It matters only where the decision values hardly vary.
_RIDGE = 0.01
_NEWTON_STEPS, _HALVINGS = 100, 30
# libsvm's bound on the probability within a pair.
_LEAST_CHANCE = 1e-7


def fit_scale(scores: Floats, classes: Ints, weights: Floats) -> tuple[float, Floats]:
    """The slope a ≥ 0 and the shifts b for which softmax(a · scores + b) best fits the classes.

    For two classes this is Platt's (2000) sigmoid. As there, the target of a row in a class of
    weight n is (n + 1) / (n + 2), which keeps the slope finite if the classes are separated.
    """
    count = scores.shape[1]
    totals = np.bincount(classes, weights, count)
    doubt = 1 / (totals + 2)
    targets = np.where(np.eye(count, dtype=bool), 1 - doubt[:, None], doubt[:, None] / (count - 1))
    expected = totals @ targets
    if not len(classes):
        return 0.0, np.zeros(count)
    flat = np.log(expected / expected[0])
    # Classes run along the first axis, over which numpy then reduces fastest.
    scores = np.ascontiguousarray(scores.T)
    observed = np.append(np.vdot(targets.T[:, classes] * weights, scores), expected)

    def evaluate(theta: Floats) -> tuple[float, Floats]:
        """The loss at the slope and shifts `theta`, and the probabilities."""
        sums = theta[0] * scores + theta[1:, None]
        top = sums.max(axis=0)
        chances = np.exp(sums - top)
        total = chances.sum(axis=0)
        loss = weights @ (top + np.log(total)) - observed @ theta + _RIDGE * theta[0] ** 2 / 2
        return loss, chances / total

    theta = np.append(0.0, flat)
    loss, chances = evaluate(theta)
    for _ in range(_NEWTON_STEPS):
        weighted, centred = chances * weights, scores - (chances * scores).sum(axis=0)
        fitted = np.append(np.vdot(weighted, scores) + _RIDGE * theta[0], weighted.sum(axis=1))
        hessian = np.empty((count + 1, count + 1))
        hessian[0, 0] = np.vdot(weighted * centred, centred) + _RIDGE
        hessian[0, 1:] = hessian[1:, 0] = np.vecdot(weighted, centred)
        hessian[1:, 1:] = np.diag(fitted[1:] + 1e-9) - weighted @ chances.T
        hessian[1, 1] += 1  # the shifts matter only by their differences
        step = solve(hessian, observed - fitted)
        if step @ (observed - fitted) < 1e-12 * totals.sum():
            theta += step
            break
        for _ in range(_HALVINGS):
            trial_loss, chances = evaluate(theta + step)
            if trial_loss <= loss:
                break
            step /= 2
        theta, loss = theta + step, trial_loss
    return (float(theta[0]), theta[1:] - theta[1]) if theta[0] > 0 else (0.0, flat)


def couple(log_odds: Floats) -> Floats:
    """The log probabilities that best agree with the log odds of each class against each other.

    This is the second method of Wu, Lin and Weng (2004): p minimises Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)².
    """
    rows, count, _ = log_odds.shape
    within_pair = expit(log_odds).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    # Adding ones leaves the minimum on Σp = 1 where it is, and makes the form definite.
    form, diagonal = 1 - within_pair * (1 - within_pair), np.arange(count)
    form[:, diagonal, diagonal] = 1 + np.square(within_pair).sum(axis=1) - 0.25
    chances = np.linalg.solve(form, np.ones((rows, count, 1)))[:, :, 0]
    return np.log(np.maximum(chances / chances.sum(axis=1, keepdims=True), _LEAST_CHANCE**2))


@record("svm_calibration")
class Calibration:
    """The log odds of class i against j are slopes[i, j] times their decision value + shifts[i, j].

    With more than two classes these are coupled. The log probabilities are then multiplied by
    `sharpness` and moved by `class_shifts`, as coupling many pairs leaves them too even.
    """

    slopes: Floats
    shifts: Floats
    sharpness: float
    class_shifts: Floats

    def validate(self) -> None:
        shapes(self, slopes="kk", shifts="kk", class_shifts="k")
        finite(self, "slopes", "shifts", "sharpness", "class_shifts")

    def scores(self, decisions: Floats) -> Floats:
        """Log probabilities up to a constant, from rows × classes × classes of decision values."""
        log_odds = self.slopes * decisions + self.shifts
        return log_odds[:, :, 0] if len(self.slopes) == 2 else couple(log_odds)

    def sharpened(self, scores: Floats) -> Floats:
        """The log probability of each class."""
        return log_softmax(self.sharpness * scores + self.class_shifts, axis=1)

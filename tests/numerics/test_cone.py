"""Projections on a cone and ranges within it, against scipy's general solvers."""

import numpy as np
import pytest
from scipy.optimize import minimize, nnls

from nlreg.numerics.cone import Cone, Projection, multipliers, standardised


def problem(seed, size=9):
    """A cone of rising coefficients after two free ones, and a root of a covariance."""
    rng = np.random.default_rng(seed)
    cone = Cone.of([(np.arange(2, size), np.tri(size - 2))])
    root = rng.normal(size=(size, size)) * np.exp(rng.normal(size=size))
    return rng, cone, root, Projection(cone, root @ cone.slack(root).T)


@pytest.mark.parametrize("seed", range(4))
def test_the_nearest_point_is_that_of_nonnegative_least_squares(seed):
    rng, cone, root, onto = problem(seed)
    points, rows = root @ rng.normal(size=(9, 40)), cone.slack(root)
    for point, found in zip(points.T, onto.nearest(points).T, strict=True):
        dual = nnls(rows.T, -np.linalg.solve(root, point))[0]
        np.testing.assert_allclose(found, point + root @ rows.T @ dual, atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_reach_is_the_greatest_value_within_the_cone_and_the_ball(seed):
    rng, cone, root, onto = problem(seed)
    centre, rows = onto.nearest(root @ rng.normal(size=9)), cone.slack(root)
    units = rng.normal(size=(6, 9))
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    rates = units @ rows.T / onto.deviations
    found = onto.reach(centre, rates, np.ones(rates.shape, bool), 2)
    limits = [
        {"type": "ineq", "fun": lambda u: cone.slack(centre) + rows @ u, "jac": lambda u: rows},
        {"type": "ineq", "fun": lambda u: 4 - u @ u, "jac": lambda u: -2 * u},
    ]
    for unit, reach in zip(units, found, strict=True):
        best = minimize((-unit).dot, 0 * unit, method="SLSQP", constraints=limits, tol=1e-12)
        assert reach == pytest.approx(-best.fun, abs=1e-5)
    # With no constraint counted, it is the radius.
    np.testing.assert_allclose(onto.reach(centre, rates, np.zeros(rates.shape, bool), 2), 2)


def test_constraints_that_repeat_each_other_give_the_same_distance():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4, 4))
    rows = np.vstack([rows, rows[:2], rows[1:] + rows[:-1]])
    deviations, correlation = standardised(rows @ rows.T)
    for point in rng.normal(size=(50, 4)):
        slack = rows @ point / deviations
        move = rows[:4].T @ nnls(rows[:4].T, -point)[0]
        assert -multipliers(correlation, slack) @ slack == pytest.approx(move @ move, abs=1e-7)

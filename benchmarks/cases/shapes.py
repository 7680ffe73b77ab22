"""A monotone smooth among the four of B(20,000)."""

import numpy as np

import nlreg as nl
from benchmarks.cases.amounts import NAMES, gu_wahba
from benchmarks.harness import Peer, Race, case, within

FORMULA = (
    "y ~ s(x0, bs='cr', k=10) + s(x1, shape='increasing', k=10) + s(x2, bs='cr', k=10) + "
    "s(x3, bs='cr', k=10)"
)


@case("gam, B(20,000), one monotone smooth", floor=1, goal=2)
def monotone() -> Race:
    frame, signal, rng = gu_wahba()
    frame["y"] = signal + 2 * rng.normal(size=len(frame))

    def run():
        import gamrs

        terms = [gamrs.CrTerm(name, k=10) for name in NAMES]
        terms[1] = gamrs.ScTerm("x1", k=10, shape="increasing")
        return gamrs.Gam(terms=terms).fit(frame[NAMES], frame["y"])

    peer = Peer("gamrs", run, lambda fit: np.asarray(fit.predict(frame[NAMES])))
    return Race(
        lambda: nl.gam(FORMULA, frame), lambda fit: fit.fitted, within(0.02, rms=True), [peer]
    )

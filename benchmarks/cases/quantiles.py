"""qgam, on B(20,000)."""

import numpy as np

import nlreg as nl
from benchmarks.cases.amounts import FORMULA, NAMES, gu_wahba
from benchmarks.harness import Peer, Race, RPeer, case, within


@case("qgam, B(20,000), the 0.9 quantile", floor=4, goal=10)
def upper_decile() -> Race:
    frame, signal, rng = gu_wahba()
    frame = frame.assign(y=signal + 2 * rng.normal(size=len(frame)))

    def by_gamrs():
        import gamrs

        terms = [gamrs.CrTerm(name, k=10) for name in NAMES]
        return gamrs.fit_quantile(frame[NAMES], frame["y"], 0.9, terms=terms, sigma="qgam")

    code = f"{{capture.output(m <- qgam({FORMULA}, d, qu = 0.9, discrete = TRUE)); m}}"
    peers: list[Peer | RPeer] = [
        Peer("gamrs", by_gamrs, lambda fit: np.asarray(fit.predict(frame[NAMES]))),
        RPeer("R qgam", code, "fitted(fit)", {"d": frame}, ["qgam"]),
    ]
    return Race(
        lambda: nl.qgam(FORMULA, frame, qu=0.9),
        lambda fit: fit.fitted,
        within(0.02, rms=True),
        peers,
    )

"""How near the other bases are to mgcv's, and the level and power of their tests.

Run it from the root: python -m benchmarks.studies.bases
"""

import numpy as np

import nlreg as nl
from tests.terms.mgcv_bases import ENV, SETS, R, refit

RUNS = 300


def agreement() -> None:
    gaps = []
    for case in R["cases"]:
        link = refit(case).predict(SETS[case["set"]], type="link").to_numpy()[case["rows"]]
        gaps.append(np.max(np.abs(link - case["fit"]) / case["se"]))
    print(
        f"{len(gaps)} fits: the largest gap is {max(gaps):.2f} of mgcv's standard error, and "
        f"{np.sum(np.array(gaps) < 0.01)} are within 0.01."
    )


def rejections(term: str, data: dict, mean: np.ndarray, sd: float) -> None:
    rng = np.random.default_rng(1)
    fits = (nl.gam(f"y ~ {term}", data | {"y": rng.normal(mean, sd)}, env=ENV) for _ in range(RUNS))
    share = np.mean([fit.smooths["p_value"][0] < 0.05 for fit in fits])
    print(f"{term}, {len(mean)} rows, {'an' if mean.any() else 'no'} effect: {share:.1%} rejected")


def main() -> None:
    agreement()
    field, columbus = 's(district, bs="mrf", xt=list(nb=nb))', SETS["mrf"]
    pattern = nl.gam('crime ~ s(district, bs="mrf", k=20, xt=xt)', columbus, env=ENV).fitted
    rejections(field, columbus, np.zeros(49), 14)
    rejections(field, columbus, pattern.to_numpy(), 14)
    for term in (field, 's(time, bs="ad", k=20, m=3)', "s(time, m=1)"):
        rejections(term, SETS["mrf2"], np.zeros(400), 1)
    rejections("s(lag, by=heat, k=5)", SETS["lag"], np.zeros(500), 1)


if __name__ == "__main__":
    main()

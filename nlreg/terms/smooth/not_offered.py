"""mgcv's spellings of smooths that are not offered, each with the nearest thing that is."""

_SOAP = (
    "Soap films are not offered. Use s(x, y), which smooths across a boundary; or cut the area "
    'into cells and use s(cell, bs="mrf", xt=list(nb=...)), which does not.'
)

BASES = {
    **dict.fromkeys(("so", "sf", "sw"), _SOAP),
    **dict.fromkeys(
        ("sc", "scad"), 'For a known shape, write s(x, shape="increasing") or the like.'
    ),
    "tensor": "Write te(x, z).",
    "t2": "Write te(x, z), or ti(x, z) for the interaction alone.",
}

ARGUMENTS = {
    "sp": "mgcv's sp depends on how it scales each penalty. To fix the smoothness, give s() df=; "
    "for no penalty, write fx=TRUE; for a smoother fit, pass gamma= to gam().",
    "mp": "A tensor product always has a penalty for each margin. For one penalty, use s(x, z).",
    "full": "Use te(x, z), or ti(x, z) for the interaction alone.",
    "ord": "Use ti(x, z) for the interaction alone.",
}

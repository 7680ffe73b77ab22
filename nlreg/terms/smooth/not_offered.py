"""mgcv's and scam's smooths that are not offered, each with the nearest thing that is."""

from nlreg.terms.smooth.shape import SCAM_BASES

_SOAP = (
    "Soap films are not offered. Use s(x, y), which smooths across a boundary; or cut the area "
    'into cells and use s(cell, bs="mrf", xt=list(nb=...)), which does not.'
)
_SURFACE = (
    "A surface cannot be given a shape. Write te(x, z) for a free one, or "
    's(x, shape="increasing") + s(z) for a sum of curves.'
)
_POSITIVE = "with link='log' to keep the mean positive."

BASES = {
    **dict.fromkeys(("so", "sf", "sw"), _SOAP),
    **dict.fromkeys(
        ("sc", "scad"), 'For a known shape, write s(x, shape="increasing") or the like.'
    ),
    # s() builds scam's curves of known shape before it looks here, so these are margins.
    **dict.fromkeys(SCAM_BASES, _SURFACE),
    **dict.fromkeys(("tedmi", "tedmd", "tesmi1", "tesmi2", "tesmd1", "tesmd2"), _SURFACE),
    **dict.fromkeys(("tecvcv", "tecxcx", "tecxcv", "tedecv", "tedecx", "temicv"), _SURFACE),
    **dict.fromkeys(("temicx", "tescx", "tescv", "tismi", "tismd"), _SURFACE),
    "miso": 'Write s(x, shape="increasing", pc=a), where a is the least x.',
    "mifo": 'Write s(x, shape="increasing", pc=b), where b is the greatest x.',
    "po": f"Write s(x), {_POSITIVE}",
    "ipo": f'Write s(x, shape="increasing"), {_POSITIVE}',
    "dpo": f'Write s(x, shape="decreasing"), {_POSITIVE}',
    "cpop": f'Write s(x, bs="cc"), {_POSITIVE}',
    "lipl": 'For a curve that rises to a plateau at c, write s(pmin(x, c), shape="increasing").',
    "lmpi": 'For a curve that rises up to c, write s(pmin(x, c), shape="increasing") + '
    "s(pmax(x, c)).",
    "tensor": "Write te(x, z).",
    "t2": "Write te(x, z), or ti(x, z) for the interaction alone.",
}

ARGUMENTS = {
    "sp": "mgcv's sp depends on how it scales each penalty. To fix the smoothness, give s() df=; "
    "for no penalty, write fx=TRUE; for a smoother fit, pass gamma= to gam().",
    "shape": 'Only s() of one numeric variable has a shape, as in s(x, shape="increasing").',
    "mp": "A tensor product always has a penalty for each margin. For one penalty, use s(x, z).",
    "full": "Use te(x, z), or ti(x, z) for the interaction alone.",
    "ord": "Use ti(x, z) for the interaction alone.",
}

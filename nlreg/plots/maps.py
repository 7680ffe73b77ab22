"""Maps: the effect of each region in its polygon, and the outline of a spatial smooth."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.contour import ContourSet
from matplotlib.path import Path

from nlreg.data.levels import label_of
from nlreg.inference.effects import Panel
from nlreg.plots.canvas import GREY, literal
from nlreg.plots.drawing import colour_bar
from nlreg.plots.panels import LABEL_COLUMNS, title_of
from nlreg.records import Floats


def is_map(panel: Panel) -> bool:
    """Whether the panel has one value for each of its polygons."""
    return bool(panel.polygons) and panel.y is None and panel.by is None


def draw_map(ax: Axes, panel: Panel) -> None:
    """A centred effect is red above zero and blue below."""
    effects = dict(zip(map(label_of, panel.frame[panel.x]), panel.frame["fit"], strict=True))
    values = np.array([effects.get(name, np.nan) for name in panel.polygons])
    low, high = np.nanmin(values), np.nanmax(values)
    regions = _shapes(ax, panel.polygons.values())
    regions.set_array(np.ma.masked_invalid(values))
    if panel.is_centred:
        deepest = max(-low, high, panel.typical_error)
        regions.set(cmap="RdBu_r", norm=CenteredNorm(0, 1.2 * deepest or 1))
    else:
        regions.set(cmap="viridis", norm=Normalize(low, high))
    colour_bar(ax, panel, regions)
    ax.set(xticks=[], yticks=[], xlabel=literal(title_of(panel, panel.x), LABEL_COLUMNS))
    ax.spines[:].set_visible(False)


def draw_outline(ax: Axes, panel: Panel) -> None:
    """Draw the polygons over a surface, and cut its contours to them."""
    contours = [each for each in ax.collections if isinstance(each, ContourSet)]
    shapes = _shapes(ax, panel.polygons.values())
    shapes.set_facecolor("none")
    whole = Path.make_compound_path(*shapes.get_paths())
    for each in contours:
        each.set_clip_path(whole, ax.transData)


def _shapes(ax: Axes, regions: Iterable[Sequence[Floats]]) -> PathCollection:
    """Add the regions to the axes, which then show them all without distortion."""
    paths = list(map(_path, regions))
    width = 0.5 if len(paths) < 500 else 0.1
    shapes = PathCollection(paths, edgecolors=GREY, linewidths=width, transform=ax.transData)
    ax.add_collection(shapes)
    corners = np.concatenate([path.vertices for path in paths])
    margin = 0.02 * np.ptp(corners, axis=0).max()
    low, high = corners.min(axis=0) - margin, corners.max(axis=0) + margin
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    return shapes


def _path(loops: Sequence[Floats]) -> Path:
    """A loop within another is a hole, which matplotlib knows by its running the other way."""
    plain, paths = list(map(Path, loops)), []
    for at, loop in enumerate(loops):
        others = plain[:at] + plain[at + 1 :]
        is_hole = sum(other.contains_points(loop).mean() > 0.5 for other in others) % 2 == 1
        x, y = (loop - loop[0]).T
        is_clockwise = x @ np.roll(y, -1) < y @ np.roll(x, -1)
        turned = loop if is_clockwise == is_hole else loop[::-1]
        paths.append(Path(np.vstack([turned, turned[:1]]), closed=True))
    return Path.make_compound_path(*paths)

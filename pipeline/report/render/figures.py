"""Charts as matplotlib axes, and a page's figures as PNG and PDF files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.ticker import NullLocator
from matplotlib.transforms import Bbox

from ..chart import Chart
from ..page import Figure, Page
from .artists import Painter
from .labelling import TEXT, draw_legend, font_size, label_rules, plot_size, set_ticks, wrap
from .scene import Cells, Scene, compose
from .style import CATEGORIES, GRID, INK, SEQUENTIAL

_PANEL_INCHES = (4.8, 3.8)
_SAVED_STYLE = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(CATEGORIES)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "figure.titlesize": 13,
    "grid.color": GRID,
    "grid.linewidth": 0.6,
    "legend.columnspacing": 1.2,
    "legend.fontsize": 8.5,
    "legend.handlelength": 2.4,
    "legend.labelcolor": INK,
    "lines.linewidth": 1.2,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "pdf.fonttype": 42,  # TrueType, which journals ask for
    "agg.path.chunksize": 20_000,  # long noisy traces overflow Agg unless drawn in chunks
}


def draw(chart: Chart, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw a chart, in its own data units, on `ax` or else on a new pyplot figure.

    `style` is as `epochal.plot.Style` describes it. The legend goes below the plot: give a figure
    of your own ``layout="constrained"``.
    """
    painter = Painter(style)
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    width, height = plot_size(ax)
    if chart.title:
        ax.set_title(wrap(chart.title, width, "axes.titlesize"), **TEXT)
    ax.set_xlabel(wrap(chart.x_label, width, "axes.labelsize"), **TEXT)
    ax.set_ylabel(wrap(chart.y_label, height, "axes.labelsize"), **TEXT)
    scene = compose(chart)
    if scene is None:
        if not ax.has_data():
            ax.set(xticks=[], yticks=[])
            reason = wrap(chart.empty, width, "font.size")
            ax.text(0.5, 0.5, reason, ha="center", va="center", transform=ax.transAxes, **TEXT)
        return ax

    earlier = [ax.dataLim.frozen()] if ax.has_data() else []
    ax.set(xscale="log" if scene.x.log else "linear", yscale="log" if scene.y.log else "linear")
    is_free = ax.get_autoscalex_on(), ax.get_autoscaley_on()  # unless the user has fixed limits
    ax.set(xlim=scene.x.limits if is_free[0] else None, ylim=scene.y.limits if is_free[1] else None)
    set_ticks(ax.xaxis, scene.x)
    set_ticks(ax.yaxis, scene.y)
    tick_size = font_size("xtick.labelsize")
    name_room = max(map(len, scene.x.names), default=0) * 0.65 * tick_size
    upright = name_room * len(scene.x.names) > width
    if upright:
        ax.tick_params(axis="x", labelrotation=90)
    ax.set_autoscale_on(False)  # open ends are drawn far outside the plot
    if scene.cells:
        _draw_cells(ax, scene, scene.cells, painter.cmap)
    entries = painter.paint(ax, scene)
    own = Bbox(np.transpose([scene.x.limits, scene.y.limits]))
    ax.dataLim.set(Bbox.union([own, *earlier]))
    ax.get_xlim()  # drops the rescaling that the drawing has asked for
    ax.set(autoscalex_on=is_free[0], autoscaley_on=is_free[1])
    shared = (group.get_siblings(ax) for group in (ax.get_shared_x_axes(), ax.get_shared_y_axes()))
    if earlier or any(len(siblings) > 1 for siblings in shared):
        ax.autoscale_view()
    label_rules(ax, scene)
    lines = len(ax.get_xlabel().splitlines())
    drop = 13.5 + tick_size + 1.2 * font_size("axes.labelsize") * lines + name_room * upright
    draw_legend(ax, entries, drop)
    return ax


def save_figures(page: Page, folder: str | Path) -> list[Path]:
    """Write each `Figure` in the page's sections as NAME.png and NAME.pdf; return the paths.

    The files hold no date and ignore the user's matplotlib settings, so the same page gives the
    same bytes with the same libraries. The picker's points are not written.
    """
    figures = page.find(Figure)
    names = [figure.name.casefold() for figure in figures]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"Figures would overwrite each other, as they share names: {repeated}.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    with matplotlib.style.context(["default", _SAVED_STYLE]):
        for figure in figures:
            png, pdf = (Path(folder, f"{figure.name}.{suffix}") for suffix in ("png", "pdf"))
            drawn = _draw_panels(figure)
            drawn.savefig(png, dpi=150)
            drawn.set_layout_engine("none")  # the PDF keeps the PNG's layout, which is slow to find
            drawn.savefig(pdf, metadata={"CreationDate": None})
            paths += [png, pdf]
    return paths


def _draw_panels(figure: Figure) -> matplotlib.figure.Figure:
    columns = figure.row_length
    places = list(_places(figure.charts, columns))
    rows = places[-1][0] + 1
    width = max(columns * _PANEL_INCHES[0], 7)
    drawn = matplotlib.figure.Figure((width, rows * _PANEL_INCHES[1] + 0.6), layout="constrained")
    grid = drawn.add_gridspec(rows, columns)
    for chart, place in zip(figure.charts, places, strict=True):
        draw(chart, drawn.add_subplot(grid[place]))
    if figure.title:
        drawn.suptitle(wrap(figure.title, 72 * width, "figure.titlesize"), fontweight="bold")
    return drawn


def _places(charts: Sequence[Chart], columns: int) -> Iterator[tuple[int, slice]]:
    """Yield the row and the columns of each panel."""
    cell = 0
    for chart in charts:
        if chart.wide:
            cell += -cell % columns
        row, column = divmod(cell, columns)
        span = columns if chart.wide else 1
        yield row, slice(column, column + span)
        cell += span


def _draw_cells(ax: Axes, scene: Scene, cells: Cells, cmap: Colormap | None) -> None:
    if cmap is None and cells.stops != SEQUENTIAL:
        cmap = LinearSegmentedColormap.from_list("cells", cells.stops)
    ax.grid(visible=False)
    mesh = ax.pcolormesh(
        scene.x.clamp(cells.x_edges),
        scene.y.clamp(cells.y_edges),
        cells.scale.clamp(cells.values),
        cmap=cmap,
        norm=(LogNorm if cells.scale.log else Normalize)(*cells.scale.limits),
    )
    below, above = cells.beyond
    extend = (("neither", "max"), ("min", "both"))[below][above]
    bar = ax.figure.colorbar(mesh, ax=ax, extend=extend, ticks=NullLocator())
    bar.set_label(wrap(cells.label, plot_size(ax)[1], "axes.labelsize"), **TEXT)
    set_ticks(bar.ax.yaxis, cells.scale)

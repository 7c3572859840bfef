"""What all figures share: their style, a page with a legend and a caption, and saving."""

import io
import itertools
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from es.report.reference import PUBLISHED
from es.report.rows import Rows
from es.storage.outputs import open_output

Look = dict[str, Any]  # a line's colour and dashes

PAGE_WIDTH, COLUMN_WIDTH = 6.75, 3.3  # inches, in a paper of two columns
GREY = "#555555"
# Figures are drawn at their printed size. This must hold until they are saved, which makes ticks.
STYLE: Any = {
    **dict.fromkeys(("font.size", "axes.titlesize", "figure.labelsize", "legend.fontsize"), 8),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), 7),
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), 2),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlepad": 3,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.borderaxespad": 0.1,
    "legend.labelspacing": 0.35,
    "legend.columnspacing": 1.4,
    "legend.handletextpad": 0.5,
    "text.parse_math": False,  # a run's name may hold $
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "es",
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_PUBLISHED_DASHES = (4, 2), (1, 1), (4, 1, 1, 1), (9, 1), (1, 3)
_CAPTION_LINE = 0.115  # inches
_LEGEND_LINE = 0.16


class _Page(Figure):
    def _repr_png_(self) -> bytes:
        """For a notebook, which shows a plain figure only once pyplot has been used."""
        self.savefig(file := io.BytesIO(), format="png", dpi=150)
        return file.getvalue()


def looks(rows: Rows) -> dict[str, Look]:
    """By method, which has the same in every figure."""
    pairs = itertools.cycle(itertools.product(("-", "--", ":", "-."), _COLOURS))
    methods = zip(rows.runs.method.cat.categories, pairs, strict=False)
    own = {method: {"ls": dashes, "color": colour} for method, (dashes, colour) in methods}
    published = zip(PUBLISHED.values(), _PUBLISHED_DASHES, strict=True)
    return {each.label: {"ls": (0, dashes), "color": GREY} for each, dashes in published} | own


def page(
    width: float, height: float, legend: Sequence[tuple[str, Look]], caption: str, x_label: str = ""
) -> Figure:
    """A figure with `height` inches for its panels, a legend above them and small print below."""
    labels = [textwrap.fill(label, int(13 * width)) for label, _ in legend]
    rows = next((n for n in range(1, len(labels)) if _legend_width(labels, n) < width), len(labels))
    above = _LEGEND_LINE * (rows + "".join(labels).count("\n")) + 0.06
    lines = textwrap.wrap(caption, int(20.5 * width))
    below = _CAPTION_LINE * len(lines) + 0.04 + (_LEGEND_LINE + 0.04 if x_label else 0)
    total = above + height + below
    figure = _Page((width, total))
    figure.set_layout_engine(
        "constrained", rect=(0, below / total, 1, height / total), h_pad=0.03, w_pad=0.03
    )
    figure.text(0.5, 0.04 / total, "\n".join(lines), ha="center", va="bottom", size=6, color=GREY)
    # Matplotlib would put a supxlabel at the very bottom, on the small print.
    figure.text(0.52, below / total, x_label, ha="center", va="top")
    if labels:
        handles = [Line2D([], [], lw=1.6, **look) for _, look in legend]
        columns = -(-len(labels) // rows)
        drawn = figure.legend(handles, ["?"] * len(labels), loc="upper center", ncols=columns)
        # Set afterwards, because Matplotlib hides labels that start with an underscore.
        for text, label in zip(drawn.get_texts(), labels, strict=True):
            text.set_text(label)
    return figure


def save(figure: Figure, path: Path) -> None:
    kind = path.suffix.lower().removeprefix(".")
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with open_output(path) as file:
        figure.savefig(file, format=kind, dpi=300, metadata=undated.get(kind))


def tick(value: float, _position: object) -> str:
    sizes = {"B": 1e9, "M": 1e6, "k": 1e3}
    suffix = next((suffix for suffix, size in sizes.items() if abs(value) >= size), "")
    digits = f"{round(abs(value) / sizes.get(suffix, 1), 12):,.10g}{suffix}"
    return f"\N{MINUS SIGN}{digits}" if round(value, 12) < 0 else digits


def _legend_width(labels: Sequence[str], rows: int) -> float:
    """In inches, roughly. Matplotlib fills one column after another."""
    lengths = [max(map(len, label.split("\n"))) for label in labels]
    columns = np.array_split(lengths, -(-len(labels) // rows))
    return float(sum(0.45 + 0.066 * column.max() for column in columns))

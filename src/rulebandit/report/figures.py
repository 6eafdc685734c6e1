"""One look for every figure, whether it is saved as a file or set into a page."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from markupsafe import Markup
from matplotlib.figure import Figure

from rulebandit.core.errors import unknown
from rulebandit.core.saving import PathLike, replacing

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1d2733", "#8a94a0"]
INK, MUTED, FAINT = "#1d2733", "#5b6675", "#e2e6eb"

_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "font.family": "sans-serif",
    "font.size": 10,
    "grid.color": FAINT,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "savefig.dpi": 150,
    "svg.fonttype": "none",  # the browser sets the text, so any script shows
    "svg.hashsalt": "rulebandit",
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign in a user's name is a dollar sign
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}
_STYLE_LOCK = threading.RLock()  # Matplotlib's settings are global


@contextmanager
def new_figure(width: float = 7, height: float = 4) -> Iterator[Figure]:
    """A figure of so many inches. Draw on it, and save or inline it, inside the `with` block."""
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height))


def inline_svg(figure: Figure) -> Markup:
    """The figure as an `<svg>` element. Matplotlib escapes the text in it."""
    text = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def check_format(path: PathLike) -> None:
    ending = Path(path).suffix.lower()
    if ending not in (endings := [".png", ".svg", ".pdf"]):
        raise unknown("picture format", ending, endings)


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure, whole or not at all, in the format that the file's ending names."""
    check_format(path)
    with replacing(path) as scratch:
        figure.savefig(scratch)

"""The style of all figures: legible in a paper's column, in greyscale and with colour blindness."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fontTools.subset  # noqa: F401 - preloads what the first PDF file would import
import matplotlib.backends.backend_pdf
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.rcsetup import cycler
from matplotlib.textpath import text_to_path

#: Okabe and Ito's colours, ordered so that neighbours differ in lightness.
COLOURS = ["#0072B2", "#E69F00", "#000000", "#56B4E9", "#D55E00", "#009E73", "#CC79A7"]
MARKERS = "os^DvPX<>*"
#: In inches, for ACM's two-column format.
WIDTHS = {"column": 3.33, "page": 7.0}
LABEL_SIZE = 7


@contextmanager
def use_style() -> Iterator[None]:
    settings = {
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 8,
        "figure.figsize": (WIDTHS["column"], 2.3),
        "font.size": 8,
        "legend.columnspacing": 1,
        "legend.fontsize": LABEL_SIZE,
        "legend.frameon": False,
        "legend.handletextpad": 0.3,
        "pdf.fonttype": 42,
        "text.parse_math": False,  # labels are plain text
        "xtick.labelsize": LABEL_SIZE,
        "ytick.labelsize": LABEL_SIZE,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def measure_text(text: str) -> float:
    """Return the width in inches of a tick or legend label's longest line."""
    font, measure = FontProperties(size=LABEL_SIZE), text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in text.split("\n")) / 72


def save_figure(figure: Figure, stem: Path, simulated: bool = False) -> None:
    """Write a PNG file for Markdown and HTML, and a PDF file for LaTeX."""
    if simulated:
        figure.text(0.995, 0.005, "simulated data", ha="right", va="bottom", size=7)
        if isinstance(engine := figure.get_layout_engine(), ConstrainedLayoutEngine):
            margin = 0.1 / figure.get_figheight()
            engine.set(rect=(0, margin, 1, 1 - margin))
    figure.savefig(f"{stem}.png", dpi=200, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine("none")  # the first pass has fixed the layout
    figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})

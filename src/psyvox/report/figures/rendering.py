"""Render figures as SVG or PNG. User-supplied text must pass through `format_label` before it is drawn."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

BLUE = "#1f5f9e"
ORANGE = "#c8551b"
GRAY = "#6b7280"
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": GRAY, "linestyle": "--", "linewidth": 1}

_MATPLOTLIB_STYLE = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.hashsalt": "psyvox",  # Makes the output deterministic.
    "svg.fonttype": "none",  # Text elements use the viewer's fonts and stay editable for a paper.
}


@dataclass(frozen=True)
class RenderedImage:
    """An encoded image. ``str()`` returns its data URL.

    Attributes
    ----------
    data : bytes
        The content of the image file.
    mime_subtype : str
        ``"svg+xml"`` or ``"png"``.
    """

    data: bytes
    mime_subtype: str

    def __str__(self) -> str:
        return f"data:image/{self.mime_subtype};base64,{base64.b64encode(self.data).decode()}"


def format_label(text: str, max_length: int = 30) -> str:
    """Truncate and escape user-supplied text for a figure.

    Parameters
    ----------
    text : str
        Any text.
    max_length : int
        The maximum number of characters displayed, including the ellipsis.

    Returns
    -------
    str
        Text that matplotlib does not parse as mathtext, with no character that XML forbids.
    """
    label = "".join(character if character.isprintable() else " " for character in text)
    if len(label) > max_length:
        label = f"{label[: max_length - 1]}\u2026"
    return label.replace("$", r"\$")


def render_figure(
    draw_axes: Callable[..., None],
    size_inches: tuple[float, float],
    *draw_arguments: object,
    is_raster: bool = False,
    **subplot_options: Any,
) -> RenderedImage:
    """Create a figure, draw on it and encode it.

    Parameters
    ----------
    draw_axes : callable
        Called with the return value of `Figure.subplots`, followed by ``draw_arguments``.
    size_inches : tuple of float
        The width and height.
    *draw_arguments
        The data to draw.
    is_raster : bool
        If true, encode a PNG whose axes are exactly where ``subplot_options`` positions them. Otherwise encode an SVG
        with constrained layout.
    **subplot_options
        The arguments of `Figure.subplots`.

    Returns
    -------
    RenderedImage
        The encoded figure.
    """
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _MATPLOTLIB_STYLE]), warnings.catch_warnings():
        # Glyphs that matplotlib's font lacks are drawn by the viewer.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(size_inches, layout=None if is_raster else "constrained")
        draw_axes(figure.subplots(**subplot_options), *draw_arguments)
        if is_raster:
            figure.savefig(buffer, format="png", metadata={"Software": None})
        else:
            figure.savefig(buffer, format="svg", metadata={"Date": None})
    return RenderedImage(buffer.getvalue(), "png" if is_raster else "svg+xml")

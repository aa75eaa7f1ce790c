"""Draw the figures of the VTLN replication."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from psyvox.dsp.spectral.filterbank import compute_center_frequencies
from psyvox.dsp.spectral.frequency_warping import build_filter_interpolation_matrices
from psyvox.report.figures.rendering import BLUE, GRAY, ORANGE, RenderedImage, render_figure
from psyvox.workflows.replication.vtln import VtlnReplication

_STYLES_BY_SEX = {"M": ("men", BLUE), "F": ("women", ORANGE), "": ("sex not given", GRAY)}
_TITLES_BY_METHOD = {"no warp": "Before", "F3": "After the F3 warp", "likelihood": "After the likelihood warp"}
_MAX_CURVES_PER_SEX = 30
_CURVE_POINT_COUNT = 120


def render_vtln_figures(result: VtlnReplication) -> dict[str, RenderedImage]:
    """Render the speakers' mean spectra before and after warping.

    Parameters
    ----------
    result : VtlnReplication
        The return value of `psyvox.replicate_vtln`.

    Returns
    -------
    dict of str to RenderedImage
        The figure ``spectra``.
    """
    assert result.analysis_settings  # The replication always reads audio.
    max_frequency_hz = result.analysis_settings.band.cepstral_max_frequency_hz
    figure = render_figure(
        _draw_spectra, (8.6, 3.1), result.spectra, max_frequency_hz, ncols=len(result.spectra), sharey=True
    )
    return {"spectra": figure}


def _draw_spectra(panels: Sequence[Axes], spectra_by_method: dict[str, pd.DataFrame], max_frequency_hz: float) -> None:
    centers_hz = compute_center_frequencies(max_frequency_hz)
    frequencies_hz = np.linspace(centers_hz[0], centers_hz[-1], _CURVE_POINT_COUNT)
    frequencies_khz = frequencies_hz / 1000
    interpolation_matrix = build_filter_interpolation_matrices(frequencies_hz, max_frequency_hz=max_frequency_hz)
    for axes, (method, spectra) in zip(panels, spectra_by_method.items(), strict=True):
        for sex, sex_spectra in spectra.groupby(level=1):
            legend_label, color = _STYLES_BY_SEX[sex]
            curves_db = sex_spectra.to_numpy() @ interpolation_matrix
            axes.plot(frequencies_khz, curves_db[:_MAX_CURVES_PER_SEX].T, color=color, alpha=0.15, linewidth=0.7)
            axes.plot(frequencies_khz, curves_db.mean(axis=0), color=color, linewidth=2, label=legend_label, zorder=3)
        speaker_sd_db = np.sqrt(spectra.var().mean())
        title = f"{_TITLES_BY_METHOD[method]}\nSD between speakers {speaker_sd_db:.1f} dB"
        axes.set(title=title, xlabel="Frequency, kHz", xlim=(0, max_frequency_hz / 1000))
    panels[0].set_ylabel("Level about the mean, dB")
    panels[0].legend()

"""The excerpts of the PDD paper's Figure 1. They are selected to be typical of their class, not to differ."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from psyvox.analysis.recording import Analysis
from psyvox.corpus.reader import Corpus
from psyvox.dsp.core.frames import split_into_hops
from psyvox.extraction.corpus_features import CorpusMeasurements
from psyvox.features.sets import f0, pdd
from psyvox.io.audio.loading import read_audio
from psyvox.io.selection import Selection
from psyvox.utils.typing import BoolArray, FloatArray

_EXCERPT_DURATION_S = 3
_LEADING_MARGIN_S = 0.1
_MEDIAN_PDD_COLUMN = pdd.FEATURE_SET.get_column("median.all")
_VOICED_TIMES_KEY = f0.FEATURE_SET.get_column("times_s")


@dataclass(frozen=True)
class PddExample:
    """The 3 s of a recording that have the most voiced frames.

    Attributes
    ----------
    label : str
        The recording's class.
    row : int
        Its row number in the table.
    sex : str
        ``F``, ``M`` or ``""``.
    start_s : float
        The start of the excerpt in the file.
    pdd : ndarray, shape (frames, bins)
        The PDD in radians.
    is_voiced : ndarray of bool, shape (frames,)
        Whether each frame is voiced.
    envelope : ndarray, shape (frames,)
        The peak amplitude of each frame.
    """

    label: str
    row: int
    sex: str
    start_s: float
    pdd: FloatArray
    is_voiced: BoolArray
    envelope: FloatArray


def select_examples(
    corpus: Corpus, metadata: pd.DataFrame, measurements: CorpusMeasurements, classes: tuple[str, ...]
) -> list[PddExample]:
    """Return an excerpt of the recording nearest to each class's median PDD.

    The recordings are of women, as in the paper, if every class has any; else of men; else of all speakers.

    Parameters
    ----------
    corpus : Corpus
        The corpus, from which the audio is read again.
    metadata : pandas.DataFrame
        The ``sex`` and ``label`` of each included recording, by row number.
    measurements : Measured
        The features and frames of the f0 and PDD feature sets.
    classes : tuple of str
        The labels of the controls and the cases.

    Returns
    -------
    list of Example
        One per class, in the order of ``classes``.
    """
    candidates = _select_single_sex(metadata, len(classes))
    files_by_row = dict(zip(corpus.table.index, corpus.resolve_audio_paths(), strict=True))
    selections_by_row = dict(zip(corpus.table.index, corpus.parse_selections(), strict=True))
    examples = []
    for label in classes:
        class_rows = candidates.index[candidates["label"] == label]
        pdd_medians = measurements.table.loc[class_rows, _MEDIAN_PDD_COLUMN]
        row = (pdd_medians - pdd_medians.median()).abs().idxmin()
        file = files_by_row[row]
        selection = selections_by_row[row]
        # The row was measured, so its path and selection are valid.
        assert file
        assert isinstance(selection, Selection)

        excerpt = _select_excerpt(selection, measurements, row)
        analysis = Analysis(read_audio(file, excerpt), measurements.settings)
        envelope = np.abs(split_into_hops(analysis.samples)).max(axis=1)
        frame_count = len(envelope)
        example = PddExample(
            label,
            int(row),
            candidates.loc[row, "sex"],
            float(excerpt.start_s),
            analysis.pdd.values[:frame_count],
            analysis.voiced_mask[:frame_count],
            envelope,
        )
        examples.append(example)
    return examples


def _select_single_sex(metadata: pd.DataFrame, class_count: int) -> pd.DataFrame:
    """Return the rows of the first sex that occurs in all ``class_count`` classes, or all rows if neither does."""
    for sex in ("F", "M"):
        recordings = metadata[metadata["sex"] == sex]
        if recordings["label"].nunique() == class_count:
            return recordings
    return metadata


def _select_excerpt(selection: Selection, measurements: CorpusMeasurements, row: int) -> Selection:
    """Return the window of ``selection``, at most `_EXCERPT_DURATION_S` long, that has the most voiced frames."""
    voiced_times_s = measurements.frames[row][_VOICED_TIMES_KEY]
    # The measured duration excludes the gaps between turns, so the last frame can lie after it.
    duration_s = max(measurements.table.loc[row, "audio.duration_s"], voiced_times_s[-1])
    window_end_indices = np.searchsorted(voiced_times_s, voiced_times_s + _EXCERPT_DURATION_S)
    voiced_frame_counts = window_end_indices - np.arange(len(voiced_times_s))
    window_start_s = voiced_times_s[voiced_frame_counts.argmax()]
    offset_s = max(min(window_start_s - _LEADING_MARGIN_S, duration_s - _EXCERPT_DURATION_S), 0)
    start_s = selection.start_s + offset_s
    return replace(selection, start_s=start_s, end_s=start_s + min(_EXCERPT_DURATION_S, duration_s))

"""Measure the feature sets of one recording."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import Self

import numpy as np

from psyvox.analysis.frequency_band import FrequencyBand
from psyvox.analysis.recording import Analysis
from psyvox.analysis.settings import AnalysisSettings
from psyvox.errors import RecordingError
from psyvox.features.audio_quality import AUDIO_COLUMNS, get_file_properties, measure_audio_quality
from psyvox.features.base import TELEPHONE_BAND_REASON, FeatureValues, Requirement
from psyvox.features.sets import FEATURE_SETS
from psyvox.io.audio.loading import read_audio
from psyvox.io.selection import Selection
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import FloatArray

_AUDIO_PREFIX = "audio"
_TRANSIENT_CODES = (ReasonCode.FILE_NOT_FOUND, ReasonCode.UNREADABLE)
_DIGEST_STRIDE_SAMPLES = 7
# The position after a dot or an underscore, or between a word and its number.
_NAME_BOUNDARY_PATTERN = re.compile(r"(?<=[._])|(?<=[a-z]{2})(?=\d)")


@dataclass(frozen=True)
class MeasurementRequest:
    """The feature sets to measure in one file.

    Attributes
    ----------
    path : Path
    selection : Selection
        The part of the file to analyse.
    set_names : tuple of str
    settings : Settings
    encoder_revision : str
        The revision of ``settings.encoder``, which is part of the cache key.
    skip_if_narrow : bool
        Measure only the ``audio.*`` columns if the recording is narrower than ``settings.band``.
    """

    path: Path
    selection: Selection
    set_names: tuple[str, ...]
    settings: AnalysisSettings
    encoder_revision: str = ""
    skip_if_narrow: bool = False


@dataclass(frozen=True)
class Measurement:
    """The measured feature sets of one recording. Dictionary keys have the form ``<set name>.<feature name>``.

    Attributes
    ----------
    failure : Reason or None
        Why the recording could not be read or has no voice.
    set_names : list of str
        The sets that were attempted.
    values : dict of str to float
        The measured columns.
    reasons : dict of str to Reason
        Why each other column is missing. A key may be a glob pattern that ends in ``*``.
    frames : dict of str to ndarray
        The frame-level arrays of the sets.
    codec : str
    audio_digest : str
        Equal for the same audio in any lossless format and either polarity.
    fingerprint : list of float
        Nearly equal for a converted copy.
    pause_spectrum : list of float
        The level of each band in the pauses.
    is_transient : bool
        The failure may not recur, so it must not be cached.
    """

    failure: Reason | None = None
    set_names: list[str] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, Reason] = field(default_factory=dict)
    frames: dict[str, FloatArray] = field(default_factory=dict)
    codec: str = ""
    audio_digest: str = ""
    fingerprint: list[float] = field(default_factory=list)
    pause_spectrum: list[float] = field(default_factory=list)
    is_transient: bool = False

    def add_values(self, prefix: str, result: FeatureValues | Reason) -> None:
        """Add the result of one feature set, or audio metrics.

        Parameters
        ----------
        prefix : str
            The name of the set, or ``audio``.
        result : mapping or Reason
            A value or a reason for each feature, or one reason for the whole set.
        """
        values = {"*": result} if isinstance(result, Reason) else result
        self.values.update(
            (f"{prefix}.{name}", value) for name, value in values.items() if not isinstance(value, Reason)
        )
        reason_items = tuple((name, value) for name, value in values.items() if isinstance(value, Reason))
        if reason_items and prefix != _AUDIO_PREFIX:
            reason_items = _collapse_to_globs(reason_items, tuple(values))
        for name, reason in reason_items:
            self.reasons[f"{prefix}.{name}"] = reason

    def find_missing_sets(self, set_names: tuple[str, ...]) -> tuple[str, ...]:
        """Return the members of ``set_names`` that have not been attempted, or none if the recording has failed."""
        if self.failure:
            return ()
        return tuple(name for name in set_names if name not in self.set_names)

    def is_narrower_than(self, band: FrequencyBand) -> bool:
        """Return whether the recording has a voice, and its bandwidth is below the upper edge of ``band``."""
        return self.values.get("audio.bandwidth_hz", band.high_hz) < band.high_hz

    @property
    def status(self) -> Reason | None:
        """The reason why no feature was measured, or None if any was."""
        if any(column not in AUDIO_COLUMNS for column in self.values):
            return None
        reasons = [self.reasons[column] for column in sorted(self.reasons) if column not in AUDIO_COLUMNS]
        if self.failure or not reasons:
            return self.failure
        unique_details = dict.fromkeys(reason.detail for reason in reasons)
        return Reason(reasons[0].code, "; ".join(unique_details))

    @property
    def missing_columns(self) -> dict[Reason, list[str]]:
        """The missing columns of a voiced recording, by reason."""
        columns_by_reason = defaultdict(list)
        # Sort by set, features first, so that the result does not depend on the order in which the sets were cached.
        for column in sorted(self.reasons, key=lambda column: (column in AUDIO_COLUMNS, column.partition(".")[0])):
            columns_by_reason[self.reasons[column]].append(column)
        return columns_by_reason

    @property
    def missing(self) -> str:
        """`missing_columns` as the text of the column ``missing``."""
        return "; ".join(f"{' '.join(columns)}: {reason.detail}" for reason, columns in self.missing_columns.items())

    def select_sets(self, set_names: tuple[str, ...], *, frame_sets: tuple[str, ...]) -> Self:
        """Return a copy with the ``audio.*`` columns, the columns of ``set_names`` and the frames of ``frame_sets``."""
        selected_sets = [name for name in self.set_names if name in set_names]
        frames = _filter_by_prefix(self.frames, frame_sets)
        if selected_sets == self.set_names:
            return replace(self, set_names=selected_sets, frames=frames)
        prefixes = (_AUDIO_PREFIX, *set_names)
        return replace(
            self,
            set_names=selected_sets,
            values=_filter_by_prefix(self.values, prefixes),
            reasons=_filter_by_prefix(self.reasons, prefixes),
            frames=frames,
        )

    def __or__(self, other: Self) -> Self:
        """Return a copy that also has the sets of ``other``."""
        return replace(
            self,
            set_names=sorted({*self.set_names, *other.set_names}),
            values=self.values | other.values,
            reasons=self.reasons | other.reasons,
            frames=self.frames | other.frames,
        )


def measure_file(request: MeasurementRequest) -> Measurement:
    """Read and measure one file.

    Parameters
    ----------
    request : MeasurementRequest

    Returns
    -------
    Measurement
        Any exception becomes its ``failure``, so that one file cannot abort a batch.
    """
    try:
        analysis = Analysis(read_audio(request.path, request.selection), request.settings)
        return measure_recording(analysis, request.set_names, skip_if_narrow=request.skip_if_narrow)
    except RecordingError as error:
        return Measurement(error.reason, is_transient=error.code in _TRANSIENT_CODES)
    except MemoryError:
        return Measurement(Reason(ReasonCode.OUT_OF_MEMORY, "out of memory; reduce `jobs`"), is_transient=True)
    except Exception as error:
        detail = f"failed: an internal error in psyvox, please report it ({error!r})"
        return Measurement(Reason(ReasonCode.INTERNAL_ERROR, detail), is_transient=True)


def measure_recording(analysis: Analysis, set_names: tuple[str, ...], *, skip_if_narrow: bool = False) -> Measurement:
    """Compute the audio metrics and the feature sets of one recording.

    Parameters
    ----------
    analysis : Analysis
    set_names : tuple of str
    skip_if_narrow : bool
        Compute no feature set if the recording is narrower than ``analysis.band``.

    Returns
    -------
    Measurement
        If no voice is detected, it has a ``failure`` and only the file's metrics.
    """
    measurement = Measurement(codec=analysis.origin.source.codec)
    measurement.add_values(_AUDIO_PREFIX, get_file_properties(analysis))
    try:
        analysis.require_voice()
    except RecordingError as error:
        failure = error.reason
        if analysis.origin.missing_s:
            failure = Reason(ReasonCode.TRUNCATED, f"cut short, and what is left is {error}")
        return replace(measurement, failure=failure)

    measurement.add_values(_AUDIO_PREFIX, measure_audio_quality(analysis))
    if analysis.origin.missing_s == inf:
        detail = "the file is cut short by an unknown amount"
        measurement.reasons["audio.lacking_s"] = Reason(ReasonCode.TRUNCATED, detail)
    if skip_if_narrow and measurement.is_narrower_than(analysis.band):
        set_names = ()
    for set_name in set_names:
        feature_set = FEATURE_SETS[set_name]
        is_band_unsupported = Requirement.BASS in feature_set.requires and not analysis.band.has_bass
        result = TELEPHONE_BAND_REASON if is_band_unsupported else feature_set.measure_features(analysis)
        measurement.add_values(set_name, result)
        if not isinstance(result, Reason):
            for frame_name, array in feature_set.get_frame_arrays(analysis).items():
                measurement.frames[f"{set_name}.{frame_name}"] = array
    return replace(
        measurement,
        set_names=list(set_names),
        audio_digest=_compute_audio_digest(analysis.samples),
        pause_spectrum=analysis.pause_spectrum.tolist(),
        fingerprint=analysis.acoustic_fingerprint,
    )


def _compute_audio_digest(samples: FloatArray) -> str:
    """Return a digest of ``samples`` that is invariant to polarity."""
    magnitudes = np.abs(samples[::_DIGEST_STRIDE_SAMPLES])
    return hashlib.sha256(magnitudes.data).hexdigest()


@lru_cache(maxsize=256)
def _collapse_to_globs(
    reason_items: tuple[tuple[str, Reason], ...], feature_names: tuple[str, ...]
) -> tuple[tuple[str, Reason], ...]:
    """Replace the names in ``reason_items`` with ``<prefix>*`` where all features with a prefix have one reason."""
    reasons_by_name = dict(reason_items)
    reasons_by_pattern: dict[str, Reason] = {}
    for name, reason in reasons_by_name.items():
        if any(name.startswith(pattern[:-1]) for pattern in reasons_by_pattern if pattern.endswith("*")):
            continue
        reasons_by_pattern[_find_shortest_glob(name, reasons_by_name, feature_names)] = reason
    return tuple(reasons_by_pattern.items())


def _find_shortest_glob(name: str, reasons_by_name: Mapping[str, Reason], feature_names: tuple[str, ...]) -> str:
    """Return the shortest glob that matches several features, all with the reason of ``name``; otherwise ``name``."""
    for boundary in _NAME_BOUNDARY_PATTERN.finditer(name):
        prefix = name[: boundary.end()]
        matching_reasons = [
            reasons_by_name.get(feature_name) for feature_name in feature_names if feature_name.startswith(prefix)
        ]
        if len(matching_reasons) > 1 and set(matching_reasons) == {reasons_by_name[name]}:
            return f"{prefix}*"
    return name


def _filter_by_prefix[Value](items: Mapping[str, Value], prefixes: tuple[str, ...]) -> dict[str, Value]:
    """Return the items whose key is one of ``prefixes``, followed by a dot and a name."""
    dotted_prefixes = tuple(f"{prefix}." for prefix in prefixes)
    return {key: value for key, value in items.items() if key.startswith(dotted_prefixes)}

"""The contract of a feature set."""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto

from psyvox.analysis.recording import Analysis
from psyvox.analysis.settings import AnalysisSettings
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import FloatArray

NOT_RUNNING_SPEECH_REASON = Reason(ReasonCode.NOT_RUNNING_SPEECH, "not running speech: it has too few clear syllables")
TELEPHONE_BAND_REASON = Reason(
    ReasonCode.TELEPHONE_BAND, "the telephone band lacks the fundamental and distorts the pulses"
)

FeatureValues = Mapping[str, float | Reason]
"""The value of each feature, or the reason that it is missing."""
FrameArrays = Mapping[str, FloatArray]
"""Frame-level arrays by name."""
FeatureDescriptions = dict[str, tuple[str, str]]
"""The unit and the definition of each feature."""


class Requirement(Enum):
    """What a feature set needs besides a recording with voice in it."""

    ENCODER = auto()
    """A pretrained speech encoder. Such a set is cached per encoder, and measured once the band is known."""
    BASS = auto()
    """A band that has the fundamental. Otherwise every feature is missing."""
    IN_PROCESS = auto()
    """Execution in the calling process, because it has its own threads or a GPU."""


@dataclass(frozen=True)
class FeatureSet:
    """Features that are computed together. Each file in ``sets`` defines one, as ``FEATURE_SET``.

    Attributes
    ----------
    features : FeatureDescriptions
        A feature's column is the module's name, a dot, and its key here.
    source : str
        The literature that defines the features. docs/features.md is generated from it, ``features`` and the module
        docstring.
    measure_features : callable
        Returns every feature of an `Analysis`, or one `Reason` for all. It is only called if there is a voice.
    get_frame_arrays : callable
        Returns the frame-level arrays, for jobs that pool or model frames. It is only called if there are values.
    version : int
        Increase it whenever a value changes. Models and tables of another version are rejected.
    default : bool
        Whether the set is measured when the user names none.
    requires : tuple of Requirement
        What the set needs besides a voice.
    libraries : tuple of str
        The distributions that its values depend on, besides those that every set uses.
    list_features : callable, optional
        Returns the feature names, if they depend on the settings. ``features`` then holds examples.
    feature_pattern : str, optional
        A regular expression that matches every name that ``list_features`` can return.
    split_columns : callable, optional
        Returns named groups of the set's columns, which a study evaluates separately from all other features.
    duration_scaled_features : tuple of str
        The features that are multiplied by the square root of the voiced duration before they enter a model.
    depends_on_air : bool
        Whether the setting ``air`` changes its values.
    depends_on_band : bool
        Whether its values are incomparable between recordings of different bandwidths.
    is_longitudinal : bool
        Whether `psyvox.follow` analyses its features individually by default.
    has_voiced_frames : bool
        Whether ``get_frame_arrays`` returns the arrays of a `VoicedFrames`, the input of the Gaussian mixtures.
    """

    features: FeatureDescriptions
    source: str
    measure_features: Callable[[Analysis], FeatureValues | Reason]
    get_frame_arrays: Callable[[Analysis], FrameArrays] = lambda _: {}
    _: KW_ONLY
    version: int
    default: bool = True
    requires: tuple[Requirement, ...] = ()
    libraries: tuple[str, ...] = ()
    list_features: Callable[[AnalysisSettings], list[str]] | None = None
    feature_pattern: str | None = None
    split_columns: Callable[[list[str]], dict[str, list[str]]] | None = None
    duration_scaled_features: tuple[str, ...] = ()
    depends_on_air: bool = False
    depends_on_band: bool = True
    is_longitudinal: bool = False
    has_voiced_frames: bool = False

    @property
    def module_name(self) -> str:
        """The dotted name of the module that defines the set."""
        return self.measure_features.__module__

    @property
    def name(self) -> str:
        """The prefix of the set's columns."""
        return self.module_name.rpartition(".")[2]

    def get_column(self, feature: str) -> str:
        """Return the name of one feature's column, or the key of one array of frames.

        Parameters
        ----------
        feature : str
            The name within the set.

        Returns
        -------
        str
        """
        return f"{self.name}.{feature}"

    def list_columns(self, settings: AnalysisSettings | None = None) -> list[str]:
        """Return the names of the set's columns.

        Parameters
        ----------
        settings : Settings, optional
            If omitted, the documented columns are returned.

        Returns
        -------
        list of str
        """
        features = self.list_features(settings) if self.list_features and settings else self.features
        prefix = self.get_column("")
        return [prefix + feature for feature in features]

    def has_feature(self, feature: str) -> bool:
        """Return whether the set has a feature under any settings.

        Parameters
        ----------
        feature : str
            The name within the set.

        Returns
        -------
        bool
        """
        if feature in self.features:
            return True
        return bool(self.feature_pattern and re.fullmatch(self.feature_pattern, feature))


def check_pdd_frame_count(analysis: Analysis, min_frame_count: int) -> Reason | None:
    """Check that enough frames have a PDD.

    Parameters
    ----------
    analysis : Analysis
    min_frame_count : int
        The number of frames that the feature needs.

    Returns
    -------
    Reason or None
        A reason if there are fewer.
    """
    frame_count = len(analysis.compressed_pdd.cepstra)
    if frame_count >= min_frame_count:
        return None
    return Reason(ReasonCode.TOO_SHORT, f"too short: {frame_count} frames have a PDD, and {min_frame_count} are needed")

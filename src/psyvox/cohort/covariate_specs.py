"""The covariates that psyvox recognizes, each declared once with its kind, display name and roles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto
from operator import attrgetter

import numpy as np

from psyvox.analysis.frequency_band import MIN_BAND_COVERAGE_FRACTION
from psyvox.features.audio_quality import CODEC_COLUMN
from psyvox.io.tables.column_names import normalize_name


class CovariateKind(Enum):
    """The data type of a covariate. A column that holds mostly dates is parsed as day ordinals."""

    CATEGORY = auto()
    """Categorical, even if the cells are numeric."""
    NUMBER = auto()
    """Continuous, unless the column holds text such as age bands."""
    INFERRED = auto()
    """Continuous if it has many distinct values or a fractional one, and otherwise categorical."""


class CovariateRole(Flag):
    """The analyses that use a covariate."""

    NONE = 0
    CONFOUND_AUDIT = auto()
    """Tested as a confound without being named in ``confounds``."""
    EFFECT_ADJUSTMENT = auto()
    """The effect sizes are adjusted for it."""
    BALANCE_CHECK = auto()
    """Expected to be balanced by design, so an imbalance is reported whatever its p-value."""
    LEVEL_COUNTS = auto()
    """The description of each group counts its speakers at each level, unless it reports quartiles."""
    QUARTILES = auto()
    """The description of each group gives its quartiles."""
    DEVICE = auto()
    """Part of the recording setup, so `psyvox.follow` reports a change between visits."""
    SITE = auto()
    """Each level is also scored by a model that was trained on the other levels."""
    SUBGROUP = auto()
    """The metrics are also reported for each level."""


@dataclass(frozen=True)
class CovariateSpec:
    """The declaration of one covariate.

    Attributes
    ----------
    column : str
        The column name in the table.
    name : str
        The display name.
    kind : CovariateKind
        The data type.
    roles : Role
        The analyses that use the covariate.
    description_index : int
        The sort key in the description of a group.
    merges_spellings : bool
        Whether the description of a group merges levels that differ only in spelling.
    change_threshold : float or None
        For a numeric `CovariateRole.DEVICE`, the largest difference between two visits that is not reported.
    has_log_threshold : bool
        Whether ``change_threshold`` applies to the natural logarithm of the values.
    """

    column: str
    name: str
    kind: CovariateKind
    roles: CovariateRole = CovariateRole.NONE
    description_index: int = 0
    merges_spellings: bool = False
    change_threshold: float | None = None
    has_log_threshold: bool = False


_DEVICE_ROLES = CovariateRole.CONFOUND_AUDIT | CovariateRole.DEVICE
_SITE_ROLES = _DEVICE_ROLES | CovariateRole.SITE | CovariateRole.SUBGROUP
_DESIGN_ROLES = CovariateRole.CONFOUND_AUDIT | CovariateRole.BALANCE_CHECK | CovariateRole.LEVEL_COUNTS

_DEVICE_COLUMNS = ("device", "microphone", "mic", "recorder")
_SITE_SYNONYMS = ("centre", "center", "clinic", "hospital")
_NOISE_CHANGE_THRESHOLD_DB = 15

# These specs also match columns such as "Recording site" and "mic_id".
_ORIGIN_SPECS = (
    *(CovariateSpec(column, column, CovariateKind.CATEGORY, _DEVICE_ROLES) for column in _DEVICE_COLUMNS),
    CovariateSpec(
        "site",
        "site",
        CovariateKind.CATEGORY,
        _SITE_ROLES | CovariateRole.LEVEL_COUNTS,
        description_index=2,
        merges_spellings=True,
    ),
    *(CovariateSpec(column, column, CovariateKind.CATEGORY, _SITE_ROLES) for column in _SITE_SYNONYMS),
)
# The order is that of the audit, whose bootstrap consumes one random stream: reordering changes its intervals.
_COLUMN_SPECS = (
    CovariateSpec(
        "sex",
        "sex",
        CovariateKind.CATEGORY,
        _DESIGN_ROLES | CovariateRole.EFFECT_ADJUSTMENT | CovariateRole.SUBGROUP,
        description_index=0,
    ),
    CovariateSpec("task", "task", CovariateKind.CATEGORY, _DESIGN_ROLES, description_index=3, merges_spellings=True),
    CovariateSpec("audio.sample_rate_hz", "sample rate", CovariateKind.CATEGORY, _DEVICE_ROLES),
    CovariateSpec("audio.channels", "number of channels", CovariateKind.CATEGORY, _DEVICE_ROLES),
    CovariateSpec(CODEC_COLUMN, "codec", CovariateKind.CATEGORY, _DEVICE_ROLES | _DESIGN_ROLES, description_index=4),
    CovariateSpec("audio.telephone", "use of a telephone", CovariateKind.CATEGORY, _DEVICE_ROLES),
    CovariateSpec(
        "age",
        "age",
        CovariateKind.NUMBER,
        CovariateRole.CONFOUND_AUDIT
        | CovariateRole.EFFECT_ADJUSTMENT
        | CovariateRole.QUARTILES
        | CovariateRole.LEVEL_COUNTS,
        description_index=1,
    ),
    CovariateSpec(
        "audio.bandwidth_hz",
        "bandwidth",
        CovariateKind.NUMBER,
        _DEVICE_ROLES | CovariateRole.QUARTILES,
        description_index=9,
        change_threshold=-np.log(MIN_BAND_COVERAGE_FRACTION),
        has_log_threshold=True,
    ),
    CovariateSpec("audio.speech_dbfs", "recording level", CovariateKind.NUMBER, CovariateRole.CONFOUND_AUDIT),
    CovariateSpec(
        "audio.noise_dbfs",
        "noise floor",
        CovariateKind.NUMBER,
        _DEVICE_ROLES,
        change_threshold=_NOISE_CHANGE_THRESHOLD_DB,
    ),
    CovariateSpec(
        "audio.duration_s",
        "recording length",
        CovariateKind.NUMBER,
        CovariateRole.CONFOUND_AUDIT | CovariateRole.QUARTILES,
        description_index=5,
    ),
    CovariateSpec("audio.speech_s", "speech time", CovariateKind.NUMBER, CovariateRole.QUARTILES, description_index=6),
    CovariateSpec("audio.voiced_s", "voiced time", CovariateKind.NUMBER, CovariateRole.QUARTILES, description_index=7),
    CovariateSpec(
        "audio.snr_db", "signal-to-noise ratio", CovariateKind.NUMBER, CovariateRole.QUARTILES, description_index=8
    ),
)
_ORIGIN_SPECS_BY_KEY = {
    prefix + spec.column + suffix: spec
    for prefix in ("", "recording", "study")
    for spec in _ORIGIN_SPECS
    for suffix in ("", "id", "name", "code", "type", "model")
}


def select_covariate_specs(role: CovariateRole) -> list[CovariateSpec]:
    """Return the covariates that have ``role``.

    Parameters
    ----------
    role : Role
        The role to filter by.

    Returns
    -------
    list of CovariateSpec
        In declaration order.
    """
    return [spec for spec in (*_ORIGIN_SPECS, *_COLUMN_SPECS) if role in spec.roles]


def select_description_specs(role: CovariateRole) -> list[CovariateSpec]:
    """Return the covariates that have ``role``, for the description of a group.

    Parameters
    ----------
    role : Role
        The role to filter by.

    Returns
    -------
    list of CovariateSpec
        Sorted by ``description_index``.
    """
    return sorted(select_covariate_specs(role), key=attrgetter("description_index"))


def find_origin_spec(column: str) -> CovariateSpec | None:
    """Return the spec of the site or device that ``column`` denotes.

    Parameters
    ----------
    column : str
        A column name, such as ``Recording site``.

    Returns
    -------
    CovariateSpec or None
        None if the column denotes neither a site nor a device.
    """
    return _ORIGIN_SPECS_BY_KEY.get(normalize_name(column))


def resolve_audited_specs(columns: Iterable[str], confound_columns: Iterable[str] = ()) -> dict[str, CovariateSpec]:
    """Return the audited covariates by column, in an order that does not depend on that of ``columns``.

    Parameters
    ----------
    columns : iterable of str
        The columns of the table. Of several that denote the same site or device, the shortest is audited.
    confound_columns : iterable of str
        Additional columns to audit, specified by the user.

    Returns
    -------
    dict of str to CovariateSpec
        The spec of each audited column. Built-in covariates are included even if ``columns`` lacks them.
    """
    origin_columns: dict[CovariateSpec, str] = {}
    for column in sorted(columns, key=lambda name: (len(name), name)):
        if spec := find_origin_spec(column):
            origin_columns.setdefault(spec, column)
    origin_specs = [replace(spec, column=column) for spec, column in origin_columns.items()]
    origin_specs.sort(key=attrgetter("column"))
    specs = {
        spec.column: spec for spec in (*origin_specs, *_COLUMN_SPECS) if CovariateRole.CONFOUND_AUDIT in spec.roles
    }
    for column in confound_columns:
        kind = CovariateKind.CATEGORY if find_origin_spec(column) else CovariateKind.INFERRED
        specs.setdefault(column, CovariateSpec(column, f"\u201c{column}\u201d", kind))
    return specs

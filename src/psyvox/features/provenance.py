"""How a table's features were computed, and whether two such tables are comparable. See docs/outputs.md."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from psyvox.analysis.frequency_band import FrequencyBand
from psyvox.analysis.settings import AnalysisSettings
from psyvox.errors import ErrorCode, InputError
from psyvox.features.base import Requirement
from psyvox.features.sets import FEATURE_SETS, find_column_sets, select_requiring_sets
from psyvox.features.speech_encoder import load_encoder
from psyvox.schemas.model_file import ProvenanceRecord
from psyvox.schemas.validation import validate_document

PROVENANCE_COLUMN = "psyvox_analysis"
"""The text column of a feature table that holds each row's `ProvenanceRecord` as JSON."""
INITIAL_VERSION = 1
"""The version of a set in a file that records none."""


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """The settings and the set versions behind some features. None means unknown, and conflicts with nothing.

    Attributes
    ----------
    pitch : str or None
        The pitch tracker.
    air : bool or None
        Whether f0 was refined by AIR.
    band : Band or None
        The analysed band.
    encoder_fingerprint : str or None
        The digest of the speech encoder's weights.
    set_versions : dict of str to int
        The version of each feature set.
    """

    pitch: str | None = None
    air: bool | None = None
    band: FrequencyBand | None = None
    encoder_fingerprint: str | None = None
    set_versions: dict[str, int] = field(default_factory=dict)


def make_provenance(set_names: Iterable[str], settings: AnalysisSettings) -> Provenance:
    """Return the provenance of features that the installed code measures.

    Parameters
    ----------
    set_names : iterable of str
        The measured feature sets.
    settings : Settings

    Returns
    -------
    Provenance
    """
    return Provenance(
        pitch=settings.pitch,
        air=settings.air,
        band=settings.band,
        encoder_fingerprint=load_encoder(settings.encoder).fingerprint if settings.encoder else None,
        set_versions={name: FEATURE_SETS[name].version for name in set_names},
    )


def restrict_provenance(provenance: Provenance, set_names: Sequence[str]) -> Provenance:
    """Return only the parts of ``provenance`` that affect the named sets.

    Parameters
    ----------
    provenance : Provenance
    set_names : sequence of str
        A set without a recorded version gets `INITIAL_VERSION`.

    Returns
    -------
    Provenance
    """
    if not set_names:
        return Provenance()
    depends_on_air = any(FEATURE_SETS[name].depends_on_air for name in set_names)
    has_encoder = bool(select_requiring_sets(set_names, Requirement.ENCODER))
    return replace(
        provenance,
        air=provenance.air if depends_on_air else None,
        encoder_fingerprint=provenance.encoder_fingerprint if has_encoder else None,
        set_versions={name: provenance.set_versions.get(name, INITIAL_VERSION) for name in set_names},
    )


def describe_conflict(first: Provenance, second: Provenance) -> str | None:
    """Describe the first difference that makes two tables' features incomparable.

    Parameters
    ----------
    first, second : Provenance
        Their bands are not compared here.

    Returns
    -------
    str or None
        A phrase with the setting and both values; None if there is no conflict.
    """
    value_pairs: dict[str, tuple[object, object]] = {
        "`pitch`": (first.pitch, second.pitch),
        "`air`": (first.air, second.air),
        "the fingerprint of `encoder`": (first.encoder_fingerprint, second.encoder_fingerprint),
    }
    for name, version in first.set_versions.items():
        value_pairs[f"the version of the feature set {name!r}"] = (version, second.set_versions.get(name))
    for subject, (first_value, second_value) in value_pairs.items():
        if first_value is not None and second_value is not None and first_value != second_value:
            return f"{subject} ({first_value!r} and {second_value!r})"
    return None


def merge_provenance(first: Provenance, second: Provenance) -> Provenance:
    """Combine the known fields of two provenances.

    Parameters
    ----------
    first, second : Provenance

    Returns
    -------
    Provenance
        It has the band of ``first``.

    Raises
    ------
    InputError
        If they conflict.
    """
    if conflict := describe_conflict(first, second):
        raise InputError(
            f"These features were extracted in different ways: they differ in {conflict}. Extract them all again "
            "with the same settings and the same version of psyvox.",
            code=ErrorCode.INCOMPATIBLE_FEATURES,
            column=PROVENANCE_COLUMN,
        )
    return Provenance(
        pitch=first.pitch or second.pitch,
        air=second.air if first.air is None else first.air,
        band=first.band,
        encoder_fingerprint=first.encoder_fingerprint or second.encoder_fingerprint,
        set_versions=first.set_versions | second.set_versions,
    )


def read_provenance(table: pd.DataFrame, columns: Iterable[str]) -> Provenance:
    """Return the provenance of those ``columns`` that belong to a feature set, over the rows that have a value.

    Parameters
    ----------
    table : DataFrame
        A feature table, with or without `PROVENANCE_COLUMN`.
    columns : iterable of str
        The columns in use.

    Returns
    -------
    Provenance
        Its band is None unless all those rows have the same one.

    Raises
    ------
    InputError
        If the rows differ in anything but the band, or a cell is malformed.
    """
    column_sets = find_column_sets(columns)
    set_names = list(dict.fromkeys(column_sets.values()))
    if not set_names:
        return Provenance()
    values = table[list(column_sets)]
    has_value = (values.notna() & values.ne("")).any(axis=1).to_numpy()
    provenance_cells = table.get(PROVENANCE_COLUMN, pd.Series("", table.index))
    unique_cells = provenance_cells[has_value].fillna("").unique()
    provenances = [restrict_provenance(_parse_cell(str(cell)), set_names) for cell in unique_cells]
    bands = {provenance.band for provenance in provenances}
    merged_provenance = Provenance(band=bands.pop() if len(bands) == 1 else None)
    for provenance in provenances:
        merged_provenance = merge_provenance(merged_provenance, provenance)
    return merged_provenance


def format_provenance(provenance: Provenance) -> str:
    """Format a cell of `PROVENANCE_COLUMN`.

    Parameters
    ----------
    provenance : Provenance

    Returns
    -------
    str
        Compact JSON.
    """
    return json.dumps(serialize_provenance(provenance), separators=(",", ":"))


def serialize_provenance(provenance: Provenance) -> ProvenanceRecord:
    """Convert a provenance to its stored form.

    Parameters
    ----------
    provenance : Provenance

    Returns
    -------
    ProvenanceRecord
    """
    band = provenance.band
    return {
        "pitch": provenance.pitch,
        "air": provenance.air,
        "bandwidth_hz": None if band is None else band.high_hz,
        "telephone": None if band is None else band.is_telephone,
        "encoder_fingerprint": provenance.encoder_fingerprint,
        "set_versions": provenance.set_versions,
    }


def deserialize_provenance(record: ProvenanceRecord) -> Provenance:
    """Restore a provenance from its stored form.

    Parameters
    ----------
    record : ProvenanceRecord
        The output of `serialize_provenance`.

    Returns
    -------
    Provenance
    """
    high_hz = record["bandwidth_hz"]
    return Provenance(
        pitch=record["pitch"],
        air=record["air"],
        band=None if high_hz is None else FrequencyBand(high_hz, bool(record["telephone"])),
        encoder_fingerprint=record["encoder_fingerprint"],
        set_versions=record["set_versions"],
    )


def _parse_cell(cell: str) -> Provenance:
    if not cell:
        return Provenance()
    try:
        return deserialize_provenance(validate_document(ProvenanceRecord, json.loads(cell), extra="allow"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"The column {PROVENANCE_COLUMN!r} has a cell that psyvox did not write. Extract the features again.",
            code=ErrorCode.INVALID_CELL,
            column=PROVENANCE_COLUMN,
        ) from error

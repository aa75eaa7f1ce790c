"""A trained model and its JSON file, which holds only numbers and text, and no pickled object. See docs/models.md."""

import json
from dataclasses import dataclass
from pathlib import Path

from psyvox.analysis.settings import AnalysisSettings, deserialize_settings, serialize_settings
from psyvox.errors import ErrorCode, InputError, OutputError
from psyvox.features.provenance import Provenance, deserialize_provenance, restrict_provenance, serialize_provenance
from psyvox.features.sets import find_column_sets, resolve_set_names
from psyvox.models.exported_model import ExportedModel
from psyvox.notices import Notice, NoticeCode
from psyvox.schemas.model_file import ModelCard, ModelFile
from psyvox.schemas.validation import validate_document
from psyvox.utils.log import log_notices
from psyvox.utils.outputs import OutputWriter
from psyvox.utils.typing import FloatArray, StrPath
from psyvox.workflows.prediction.applicability import APPLICABILITY_SETS, ApplicabilityLimits, FeatureRange
from psyvox.workflows.prediction.serialization import (
    deserialize_applicability,
    deserialize_feature_range,
    deserialize_scorer,
    deserialize_vector,
    serialize_applicability,
    serialize_feature_range,
    serialize_scorer,
)

FORMAT_NAME = "psyvox model"
FORMAT_VERSION = 1
MODEL_SUFFIX = ".psyvox"
MAX_FILE_SIZE_BYTES = 200_000_000

_BYTES_PER_MB = 10**6
_HEADER_KEYS = ("format", "format_version", "card")


@dataclass(frozen=True, kw_only=True, repr=False)
class TrainedModel:
    """A fitted and calibrated model, which `psyvox.train` returns and `psyvox.predict` takes.

    Attributes
    ----------
    card : dict
        The bias-corrected estimate, and a description of the training speakers and recordings.
    feature_sets : tuple of str
        The feature sets to extract from a recording; empty if the model reads no audio.
    analysis_settings : Settings
        The settings of that extraction.
    encoder_fingerprint : str
        The digest of the speech encoder's weights; empty if the model uses no encoder.
    provenance : Provenance
        The settings and set versions of the training features.
    user_columns : list of str
        The features that are read from the corpus's table instead of being extracted.
    feature_range : FeatureRange
        The model's input columns, and their training distribution.
    applicability : ApplicabilityLimits or None
        The limits within which a recording is scored; None if the model reads no audio.
    scorer : ExportedModel
        The uncalibrated model.
    calibration_coefficients : ndarray, shape (2,)
        The slope and intercept of the calibration.
    rating_range : ndarray of shape (2,), or None
        The minimum and maximum predicted rating; None for a classifier.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": range(20), "label": [0, 1] * 10})
    >>> table["x"] = np.random.default_rng(0).normal(6 * table["label"])
    >>> psyvox.train(table, columns="x", jobs=1).card["n_speakers"]
    20
    """

    card: ModelCard
    feature_sets: tuple[str, ...]
    analysis_settings: AnalysisSettings
    encoder_fingerprint: str
    provenance: Provenance
    user_columns: list[str]
    feature_range: FeatureRange
    applicability: ApplicabilityLimits | None
    scorer: ExportedModel
    calibration_coefficients: FloatArray
    rating_range: FloatArray | None

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the model file.

        Parameters
        ----------
        path : str or path
            The file, whose name must end in ``.psyvox``.
        overwrite : bool, default False
            Whether to replace an existing file that is not a model file.

        Raises
        ------
        OutputError
            If the model cannot be written to ``path``.
        """
        writer = check_model_path(Path(path), overwrite=overwrite)
        document = dict(validate_document(ModelFile, _serialize_model(self), extra="forbid"))
        # The card is indented for readability, and the arrays after it are compact.
        header = {key: document.pop(key) for key in _HEADER_KEYS}
        header_json = json.dumps(header, indent=1).removesuffix("\n}")
        body_json = json.dumps(document, separators=(",", ":")).removeprefix("{")
        writer.write_outputs({Path(path): f"{header_json},\n{body_json}\n".encode()})

    def log_warnings(self) -> None:
        """Log a warning if the calibration slope is 0, since identical scores would look like a bug."""
        calibration_slope = self.calibration_coefficients[0]
        if not calibration_slope:
            message = "The selected model performed no better than chance, so it gives every recording the same score."
            log_notices([Notice(NoticeCode.CONSTANT_MODEL, message)])

    def __repr__(self) -> str:
        return f"<TrainedModel: {self.card['summary']}>"


def check_model_path(path: Path, *, overwrite: bool) -> OutputWriter:
    """Check that a model file can be written to ``path``.

    Parameters
    ----------
    path : Path
    overwrite : bool
        As in `TrainedModel.save`.

    Returns
    -------
    OutputWriter
        The writer for that file.

    Raises
    ------
    OutputError
        If the suffix is not ``.psyvox``, or ``path`` may not be overwritten.
    """
    if path.suffix.lower() != MODEL_SUFFIX:
        raise OutputError(
            f"The model file {path} lacks the suffix {MODEL_SUFFIX}. Use a name such as {path.stem}{MODEL_SUFFIX}.",
            code=ErrorCode.INVALID_OUTPUT_PATH,
            parameter="path",
        )
    writer = OutputWriter(command="train", overwrite=overwrite)
    writer.check_paths([path])
    return writer


def load_model(path: StrPath) -> TrainedModel:
    """Read a file that `TrainedModel.save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    TrainedModel

    Raises
    ------
    InputError
        If the file is unreadable, over 200 MB, malformed, or in an unsupported format version.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": range(20), "label": [0, 1] * 10})
    >>> table["x"] = np.random.default_rng(0).normal(6 * table["label"])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     psyvox.train(table, columns="x", jobs=1).save(f"{directory}/model.psyvox")
    ...     psyvox.load_model(f"{directory}/model.psyvox").card["n_speakers"]
    20
    """
    try:
        return _deserialize_model(_read_document(Path(path)))
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}.", code=ErrorCode.UNREADABLE_FILE, parameter="path"
        ) from error
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        raise InputError(
            f"{path} is not a model file from psyvox train, or it is corrupt.",
            code=ErrorCode.MALFORMED_MODEL,
            parameter="path",
        ) from error


def _read_document(path: Path) -> ModelFile:
    """Parse a model file, and validate its size, its format version and its schema."""
    if not path.is_file():
        raise InputError(
            f"There is no model file at {path}. Create one with psyvox train.",
            code=ErrorCode.UNREADABLE_FILE,
            parameter="path",
        )
    if path.stat().st_size > MAX_FILE_SIZE_BYTES:
        raise InputError(
            f"{path} exceeds the size limit of {MAX_FILE_SIZE_BYTES // _BYTES_PER_MB} MB for a model file.",
            code=ErrorCode.LIMIT_EXCEEDED,
            parameter="path",
        )
    document = json.loads(path.read_bytes())
    if document["format"] == FORMAT_NAME and document["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {document['format_version']}, and this psyvox reads only format "
            f"{FORMAT_VERSION}. Upgrade psyvox.",
            code=ErrorCode.UNSUPPORTED_FORMAT,
            parameter="path",
        )
    return validate_document(ModelFile, document, extra="allow")


def _serialize_model(model: TrainedModel) -> ModelFile:
    return {
        "format": "psyvox model",
        "format_version": 1,
        "card": model.card,
        "sets": list(model.feature_sets),
        "settings": serialize_settings(model.analysis_settings),
        "fingerprint": model.encoder_fingerprint,
        "provenance": serialize_provenance(model.provenance),
        "own_columns": model.user_columns,
        "features": serialize_feature_range(model.feature_range),
        "conditions": None if model.applicability is None else serialize_applicability(model.applicability),
        "scorer": serialize_scorer(model.scorer),
        "line": model.calibration_coefficients.tolist(),
        "limits": None if model.rating_range is None else model.rating_range.tolist(),
    }


def _deserialize_model(document: ModelFile) -> TrainedModel:
    feature_range = deserialize_feature_range(document["features"])
    feature_sets = resolve_set_names(document["sets"]) if document["sets"] else ()
    applicability_record = document["conditions"]
    if applicability_record is None and feature_sets:
        raise ValueError("conditions must not be null in a model that reads audio.")
    if applicability_record is not None and not set(APPLICABILITY_SETS) <= set(feature_sets):
        raise ValueError(f"conditions requires the feature sets {APPLICABILITY_SETS}.")
    settings = deserialize_settings(document["settings"])
    if "provenance" in document:
        provenance = deserialize_provenance(document["provenance"])
    elif feature_sets:
        provenance = Provenance(pitch=settings.pitch, air=settings.air, band=settings.band)
    else:
        provenance = Provenance()
    user_column_sets = find_column_sets(document["own_columns"]).values()
    return TrainedModel(
        card=document["card"],
        feature_sets=feature_sets,
        analysis_settings=settings,
        provenance=restrict_provenance(provenance, [*feature_sets, *user_column_sets]),
        encoder_fingerprint=document["fingerprint"],
        user_columns=document["own_columns"],
        feature_range=feature_range,
        applicability=None if applicability_record is None else deserialize_applicability(applicability_record),
        scorer=deserialize_scorer(document["scorer"], feature_range.standardizer),
        calibration_coefficients=deserialize_vector(document["line"], length=2),
        rating_range=None if document["limits"] is None else deserialize_vector(document["limits"], length=2),
    )

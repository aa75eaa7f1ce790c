"""Every stored key. A key may be added; removing or renaming one needs a new format version."""

import importlib
import pkgutil
import typing

import pytest

import psyvox.schemas
from psyvox.schemas.records import EstimateRecord
from psyvox.schemas.validation import validate_document

# The keys that each schema adds to those of its bases.
EXPECTED_KEYS = {
    "EstimateRecord": "metric value low high",
    "ConfoundRecord": "column name flagged p alone heard held_equal n_missing note note_code",
    "PairConfoundRecord": "pair",
    "SampleSizeRecord": "n_speakers n_recordings",
    "ModelRecord": "features classifier parameters",
    "ExclusionRecord": "row path speaker reason code",
    "NoticeRecord": "code message",
    "GroupRecord": "name n_imputed counts quartiles",
    "SettingsRecord": (
        "table layout missing_values speaker target positive scale cutoff time pitch air bandwidth_hz "
        "telephone encoder folds bootstraps repeats shuffles regress features columns voices sex_as_feature "
        "encoding confounds portable seed test"
    ),
    "JobResults": (
        "format_version job summary synthetic n_speakers n_recordings groups excluded notes corpus_notes "
        "notices settings versions figures"
    ),
    "CalibrationPointRecord": "predicted observed low high",
    "SubgroupRecord": "column value n_speakers figures left_out",
    "EvaluationRecord": "estimate evidence figures calibration subgroups detectable confounds all_held_equal holds",
    "CandidateRecord": "auc correlation",
    "PairRecord": "pair control case summary permutation n_features_differing adjusted_for test candidates",
    "ExclusionCountRecord": "reason code n_recordings n_speakers_lost",
    "FlowRecord": "side listed left_out studied",
    "TestCohortRecord": "groups excluded dropped_speakers",
    "TestResultRecord": "estimate evidence",
    "StudyResults": (
        "estimate evidence p_value confounds test flow methods feature_groups unused_features unaudited pairs"
    ),
    "DeviceChangeRecord": "speaker task visit device_change",
    "MeasureRecord": (
        "task measure n_pairs noise_limit noise_from icc correlation low high p n_speakers q follows note"
    ),
    "FollowResults": "model device_changes measures",
    "AucRecord": "features task speakers auc low high classifier n_speakers n_recordings note",
    "AnovaRecord": (
        "speakers measure n_speakers effect ss df1 ss_error df2 F p pes ges gg_eps p_gg hf_eps p_hf mauchly_w"
        " mauchly_p p_fdr note"
    ),
    "AnovaExclusionRecord": "speaker reason code",
    "PddResults": "table1 anova anova_excluded published",
    "WarpFactorRecord": "method dependence sex mean sd n_speakers n_without_factor n_at_grid_end note",
    "AccuracyRecord": "method pair accuracy low high n_speakers note",
    "BestMethodRecord": "pair method uncorrected accuracy low high evidence note",
    "VtlnResults": "best table1 table2 published",
    "CardTestRecord": "estimate evidence",
    "CardGroupRecord": "name counts age",
    "ModelCard": (
        "summary purpose score estimate evidence p_value figures threshold confounds test n_speakers "
        "n_recordings synthetic groups recordings model settings versions"
    ),
    "AnalysisSettingsRecord": "pitch air bandwidth_hz telephone encoder",
    "ProvenanceRecord": "pitch air bandwidth_hz telephone encoder_fingerprint set_versions",
    "StandardizerRecord": "medians means scales",
    "FeatureRangeRecord": "columns standardiser most_distance most_missing",
    "ApplicabilityRecord": "least_speech_s least_snr_db least_crest_db running_speech sound",
    "TreesRecord": "roots features left numbers",
    "ScorerRecord": "weights intercept trees",
    "ModelFile": (
        "format format_version card sets settings fingerprint provenance own_columns features conditions "
        "scorer line limits"
    ),
}
ESTIMATE = {"metric": "auc", "value": 0.7, "low": 0.6, "high": 0.8}


def list_declared_keys(schema):
    base_schemas = filter(typing.is_typeddict, schema.__orig_bases__)
    inherited_keys = {key for base_schema in base_schemas for key in base_schema.__annotations__}
    return [key for key in schema.__annotations__ if key not in inherited_keys]


def test_schemas_declare_expected_keys():
    module_names = [module.name for module in pkgutil.iter_modules(psyvox.schemas.__path__)]
    modules = [importlib.import_module(f"psyvox.schemas.{name}") for name in module_names]
    schemas = {value for module in modules for value in vars(module).values() if typing.is_typeddict(value)}
    assert {schema.__name__: " ".join(list_declared_keys(schema)) for schema in schemas} == EXPECTED_KEYS


@pytest.mark.parametrize("change", [{"value": float("nan")}, {"low": None}, {"undeclared": 1}])
def test_validate_document_rejects_invalid_record(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        validate_document(EstimateRecord, ESTIMATE | change, extra="forbid")


def test_validate_document_keeps_keys_of_later_release():
    assert validate_document(EstimateRecord, ESTIMATE | {"added": 1}, extra="allow") == ESTIMATE | {"added": 1}

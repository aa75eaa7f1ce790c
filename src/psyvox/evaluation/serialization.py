"""Convert a study's statistics to the records of `psyvox.schemas`."""

from psyvox.evaluation.confound_audit import Confound
from psyvox.evaluation.performance import Evaluation, Subgroup
from psyvox.schemas.records import ConfoundRecord, EstimateRecord, MetricRecords
from psyvox.schemas.study import CalibrationPointRecord, EvaluationRecord, SubgroupRecord
from psyvox.stats.estimate import Estimate
from psyvox.stats.metrics import Metrics


def serialize_estimate(estimate: Estimate) -> EstimateRecord:
    """Return the stored form of ``estimate``."""
    return {"metric": estimate.metric, "value": estimate.value, "low": estimate.low, "high": estimate.high}


def serialize_optional_estimate(estimate: Estimate | None) -> EstimateRecord | None:
    """Return the stored form of ``estimate``, or None if there were too few speakers for one."""
    return None if estimate is None else serialize_estimate(estimate)


def serialize_metrics(metrics: Metrics) -> MetricRecords:
    """Return the stored form of each metric, by name."""
    return {name: serialize_optional_estimate(estimate) for name, estimate in metrics.items()}


def serialize_confound(confound: Confound) -> ConfoundRecord:
    """Return the stored form of one covariate's audit."""
    return {
        "column": confound.column,
        "name": confound.name,
        "flagged": confound.is_flagged,
        "p": confound.p_value,
        "alone": serialize_optional_estimate(confound.covariate_only_estimate),
        "heard": confound.decoding_auc,
        "held_equal": serialize_optional_estimate(confound.adjusted_estimate),
        "n_missing": confound.n_missing,
        "note": confound.note,
        "note_code": confound.note_code and confound.note_code.value,
    }


def serialize_evaluation(evaluation: Evaluation) -> EvaluationRecord:
    """Return the stored form of the evaluation of one set of held-out scores."""
    return {
        "estimate": serialize_estimate(evaluation.estimate),
        "evidence": evaluation.is_significant,
        "figures": serialize_metrics(evaluation.metrics),
        "calibration": [_serialize_calibration_point(point) for point in evaluation.calibration_curve],
        "subgroups": [_serialize_subgroup(subgroup) for subgroup in evaluation.subgroups],
        "detectable": evaluation.detectable_effect,
        "confounds": [serialize_confound(confound) for confound in evaluation.audit.confounds],
        "all_held_equal": serialize_optional_estimate(evaluation.audit.jointly_adjusted_estimate),
        "holds": evaluation.audit.is_robust,
    }


def _serialize_calibration_point(point: dict[str, float]) -> CalibrationPointRecord:
    return {"predicted": point["predicted"], "observed": point["observed"], "low": point["low"], "high": point["high"]}


def _serialize_subgroup(subgroup: Subgroup) -> SubgroupRecord:
    return {
        "column": subgroup.column,
        "value": subgroup.level,
        "n_speakers": subgroup.n_speakers,
        "figures": serialize_metrics(subgroup.metrics),
        "left_out": serialize_optional_estimate(subgroup.held_out_estimate),
    }

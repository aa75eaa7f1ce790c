"""Generate the one-sentence summary of a study."""

from collections.abc import Sequence

from psyvox.errors import join_with_and
from psyvox.evaluation.comparison import Comparison
from psyvox.evaluation.performance import Evaluation
from psyvox.stats.estimate import Estimate

_CHANCE_AUC = 0.5
_MIN_DECIMAL_COUNT = 2
_MAX_DECIMAL_COUNT = 11


def format_pair_finding(pair: Comparison, *, is_voice_only: bool) -> str:
    """Return the finding of one comparison, from its test set if it has one, with any flagged confounds.

    Parameters
    ----------
    pair : Pair
    is_voice_only : bool
        Whether all features were extracted from audio, so that the claim can be about the voice.

    Returns
    -------
    str
        The main clause of the summary: it starts in lower case and ends with a period.
    """
    evaluation = pair.test_evaluation or pair.evaluation
    verb = "predict" if pair.rating_column else "separate"
    claim = _format_claim(verb, has_evidence=evaluation.is_significant, is_voice_only=is_voice_only)
    if pair.rating_column:
        finding = f"{claim} \u201c{pair.rating_column}\u201d: {_format_regression_metrics(evaluation)}"
    else:
        auc_text = _format_auc(evaluation, is_test_set=bool(pair.test_evaluation))
        finding = f"{claim} \u201c{pair.case}\u201d from \u201c{pair.control}\u201d: {auc_text}"
    if pair.test_evaluation:
        finding += f", where cross-validation on the training speakers gave {pair.evaluation.estimate.value:.2f}"

    flagged_names = [confound.name for confound in evaluation.audit.flagged_confounds]
    training_only_names = [
        confound.name for confound in pair.evaluation.audit.flagged_confounds if confound.name not in flagged_names
    ]
    if flagged_names:
        finding += f"; but {_format_confound_caveat(pair, evaluation)}"
        if training_only_names:
            finding += f"; in training {join_with_and(training_only_names)} went with the target too"
    elif training_only_names:
        finding += f"; but in training {_format_confound_caveat(pair, pair.evaluation)}"
    return f"{finding}."


def format_multiclass_finding(pairs: Sequence[Comparison], *, is_voice_only: bool) -> str:
    """Return the finding of a study of more than two classes.

    Parameters
    ----------
    pairs : sequence of Pair
        If any has a test set, only those that have one are counted.
    is_voice_only : bool
        As in `format_pair_finding`.

    Returns
    -------
    str
        As `format_pair_finding`. The caveat is that of the highest AUC that has a flagged confound.
    """
    tested_pairs = [pair for pair in pairs if pair.test_evaluation]
    reported_pairs = tested_pairs or pairs
    if len(reported_pairs) == 1:
        return format_pair_finding(reported_pairs[0], is_voice_only=is_voice_only)
    evaluations = [pair.test_evaluation or pair.evaluation for pair in reported_pairs]
    evidence_count = sum(evaluation.is_significant for evaluation in evaluations)
    aucs = [evaluation.estimate.value for evaluation in evaluations]
    claim = _format_claim("separate", has_evidence=evidence_count > 0, is_voice_only=is_voice_only)
    metric_name = "AUCs" if tested_pairs else "corrected AUCs"
    finding = (
        f"{claim} {evidence_count or 'any'} of the {len(aucs)} pairs of groups: the {metric_name} run from "
        f"{min(aucs):.2f} to {max(aucs):.2f}, and chance is 0.5"
    )
    flagged_evaluations = [
        (pair, evaluation)
        for pair in pairs
        for evaluation in (pair.test_evaluation, pair.evaluation)
        if evaluation and evaluation.audit.flagged_confounds
    ]
    if not flagged_evaluations:
        return f"{finding}."
    pair, evaluation = max(flagged_evaluations, key=lambda item: item[1].estimate.value)
    partition_clause = "in training " if pair.test_evaluation and evaluation is pair.evaluation else ""
    return f"{finding}; but {partition_clause}for {pair.name} {_format_confound_caveat(pair, evaluation)}."


def _format_claim(verb: str, *, has_evidence: bool, is_voice_only: bool) -> str:
    hypothesis = f"voice {verb}s" if is_voice_only else f"the features studied {verb}"
    evidence_text = "evidence" if has_evidence else "no evidence"
    return f"there is {evidence_text} that {hypothesis}"


def _format_auc(evaluation: Evaluation, *, is_test_set: bool) -> str:
    estimate = evaluation.estimate
    decimal_count = _choose_decimal_count(estimate.low)
    interval_text = f"95% interval {estimate.low:.{decimal_count}f} to {estimate.high:.2f}"
    if evaluation.is_significant:
        chance_clause = "above the 0.5 of chance"
    elif estimate.high < _CHANCE_AUC:
        chance_clause = "below chance (0.5)"
        if is_test_set:
            chance_clause += ", so check that the labels mean the same on both sides"
    else:
        chance_clause = "which could be chance (0.5)"
        if estimate.low > _CHANCE_AUC:
            chance_clause += " among this many pairs"
    metric_name = "AUC" if is_test_set else "corrected AUC"
    return f"the {metric_name} is {estimate.value:.2f} ({interval_text}), {chance_clause}"


def _choose_decimal_count(lower_bound: float) -> int:
    """Return the minimum number of decimals at which a ``lower_bound`` above 0.5 does not round to 0.5."""
    for decimal_count in range(_MIN_DECIMAL_COUNT, _MAX_DECIMAL_COUNT + 1):
        if round(lower_bound, decimal_count) > _CHANCE_AUC:
            return decimal_count
    return _MIN_DECIMAL_COUNT


def _format_regression_metrics(evaluation: Evaluation) -> str:
    baseline_mae = evaluation.metrics["mae_of_mean"]
    correlation = evaluation.metrics["correlation"]
    metrics_text = f"the mean absolute error is {evaluation.estimate}"
    if baseline_mae:
        metrics_text += f" against {baseline_mae.value:.2f} from predicting the mean"
    if correlation and not evaluation.is_significant:
        metrics_text += f", and the correlation is {correlation}"
    return metrics_text


def _format_confound_caveat(pair: Comparison, evaluation: Evaluation) -> str:
    """Return the flagged confounds of ``evaluation``, and the lowest of its confound-adjusted estimates."""
    audit = evaluation.audit
    flagged_confounds = audit.flagged_confounds
    adjusted_estimates: dict[str, Estimate] = {
        confound.name: confound.adjusted_estimate for confound in flagged_confounds if confound.adjusted_estimate
    }
    if audit.jointly_adjusted_estimate:
        joint_name = "both" if len(flagged_confounds) == 2 else "all of them"
        adjusted_estimates[joint_name] = audit.jointly_adjusted_estimate

    clauses = []
    if adjusted_estimates:
        metric_name = "correlation" if pair.rating_column else "AUC"
        lowest_name = min(adjusted_estimates, key=lambda name: adjusted_estimates[name].value)
        clauses.append(f"with {lowest_name} held equal the {metric_name} is {adjusted_estimates[lowest_name]}")
    if unadjusted_names := [confound.name for confound in flagged_confounds if not confound.adjusted_estimate]:
        pronoun = "it" if len(unadjusted_names) == 1 else "them"
        unadjusted_text = join_with_and(unadjusted_names) if adjusted_estimates else pronoun
        clauses.append(f"too few speakers are alike for {unadjusted_text} to be held equal")

    if not evaluation.is_significant:
        effect_verb = "distort"
    elif audit.is_robust:
        effect_verb = "explain part of"
    else:
        effect_verb = "explain"
    association_text = "the score also goes with" if pair.rating_column else "the groups also differ in"
    confound_names = join_with_and(confound.name for confound in flagged_confounds)
    return f"{association_text} {confound_names}, which could {effect_verb} the result: {', and '.join(clauses)}"

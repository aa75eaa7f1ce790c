"""Generate the methods paragraph of a study from its result."""

from psyvox.analysis.settings import AnalysisSettings
from psyvox.errors import join_with_and
from psyvox.evaluation.confound_audit import FAMILY_WISE_ERROR_RATE
from psyvox.features.speech_encoder import describe_encoder
from psyvox.stats.effect_sizes import FALSE_DISCOVERY_RATE
lazy from psyvox.workflows.study.result import StudyResult


def format_methods(result: StudyResult) -> str:
    """Return the methods paragraph for a paper.

    Parameters
    ----------
    result : StudyResult

    Returns
    -------
    str
        The data, the model search and the inference. The authors must add purpose, eligibility, ethics and funding.
    """
    sentences = [
        _describe_sample(result),
        _describe_outcome(result),
        *_describe_features(result),
        *_describe_search(result),
        *_describe_inference(result),
    ]
    return " ".join(sentences)


def _describe_sample(result: StudyResult) -> str:
    exclusion_clause = f", after leaving out {len(result.excluded)} more" if result.excluded else ""
    return (
        f"We analysed {result.n_recordings} recordings of {result.n_speakers} speakers with psyvox "
        f"{result.versions['psyvox']}{exclusion_clause}."
    )


def _describe_outcome(result: StudyResult) -> str:
    settings = result.settings
    target_text = repr(settings["target"])
    if settings["scale"]:
        target_text += f" ({settings['scale']})"
    if result.pairs[0].rating_column:
        return f"The outcome was the score {target_text}."
    if settings["cutoff"] is not None:
        return f"A recording was a case if {target_text} was {settings['cutoff']:g} or more."
    group_names = join_with_and(repr(group["name"]) for group in result.groups)
    return f"The groups were {group_names}."


def _describe_features(result: StudyResult) -> list[str]:
    sentences = []
    if result.analysis_settings:
        sentences.append(_describe_audio_analysis(result.analysis_settings, result.settings["features"]))
    if "columns" in result.feature_groups:
        sentences.append(f"We took {len(result.feature_groups['columns'])} features from the table's own columns.")
    unused_clause = ""
    if result.unused_features:
        unused_clause = f", and {len(result.unused_features)} that were constant or often missing were not"
    sentences.append(f"{len(result.pairs[0].feature_effects)} features were used{unused_clause}.")
    return sentences


def _describe_audio_analysis(settings: AnalysisSettings, feature_sets: list[str]) -> str:
    band_clause = f", all analysed {settings.band.description}" if settings.band.is_limited else ""
    refinement_clause = " and refined by AIR" if settings.air else ""
    encoder_clause = f", the last by {describe_encoder(settings.encoder)}" if settings.encoder else ""
    return (
        f"Audio was mixed to one channel at 16 kHz{band_clause}, and pitch was tracked by the {settings.pitch} method"
        f"{refinement_clause}. We measured the feature sets {join_with_and(feature_sets)}{encoder_clause}."
    )


def _describe_search(result: StudyResult) -> list[str]:
    settings = result.settings
    first_pair = result.pairs[0]
    candidates = first_pair.search_result.candidates
    classifier_names = candidates["classifier"].sort_values(key=lambda names: names.str.lower()).unique()
    feature_group_count = candidates["features"].nunique()
    feature_group_clause = f", on {feature_group_count} groups of features" if feature_group_count > 1 else ""
    pair_clause = "For each pair of groups, " if len(result.pairs) > 1 else ""
    if first_pair.rating_column:
        weighting_subject = "every speaker"
        calibration_sentence = (
            "Scores were mapped to the scale by a line fitted on those folds, and compared with predicting their mean."
        )
    else:
        weighting_subject = "every speaker and both groups"
        calibration_sentence = (
            "The threshold (midway between the groups' mean scores) and a logistic calibration were also fitted "
            "on those folds."
        )
    return [
        f"{pair_clause}{len(candidates)} candidate models ({join_with_and(classifier_names)}{feature_group_clause}) "
        f"were compared in {settings['repeats']} repeats of {settings['folds']}-fold cross-validation, stratified and "
        "split by speaker.",
        f"Gaps were filled with medians and features standardised within each training fold, and {weighting_subject} "
        "had equal weight.",
        f"Estimates and 95% intervals were corrected for the choice of model by {settings['bootstraps']} bootstraps of "
        "the speakers (after Tsamardinos, Greasidou and Borboudakis 2018), each fold's model being picked by nested "
        "cross-validation on the other folds.",
        calibration_sentence,
    ]


def _describe_inference(result: StudyResult) -> list[str]:
    settings = result.settings
    covariate_names = result.pairs[0].adjustment_names
    adjustment_clause = f", adjusted for {join_with_and(covariate_names)}" if covariate_names else ""
    sentences = [
        f"A permutation test shuffled the outcome between speakers {settings['shuffles']} times, each time repeating a "
        "search of kernel ridge models on the same features.",
        _describe_confound_audit(result),
        f"Single features were compared with one value per speaker{adjustment_clause}, at a false discovery rate of "
        f"{FALSE_DISCOVERY_RATE:.0%} (Benjamini-Hochberg).",
    ]
    if test_set := result.test_set:
        overlap_text = str(len(test_set["dropped_speakers"]) or "no")
        sentences.append(
            f"The final model was scored once on {test_set['n_recordings']} recordings of {test_set['n_speakers']} "
            f"test speakers; {overlap_text} speakers were on both sides and left out of the training."
        )
    sentences.append(f"The seed was {settings['seed']}.")
    return sentences


def _describe_confound_audit(result: StudyResult) -> str:
    confounds = result.pairs[0].evaluation.audit.confounds
    tested_names = [confound.name for confound in confounds if confound.p_value is not None]
    if not tested_names:
        return "Nothing else that was known of the recordings varied, so no confound could be tested."
    return (
        f"As possible confounds we tested {join_with_and(tested_names)}, by permutation at a family-wise "
        f"{FAMILY_WISE_ERROR_RATE:.0%}, and repeated the estimate among recordings that agreed on each."
    )

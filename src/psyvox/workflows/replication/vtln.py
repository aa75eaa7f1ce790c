"""Replicate the VTLN paper's experiment. See docs/papers/vtln.md."""

from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from psyvox.analysis.frequency_band import MIN_BAND_COVERAGE_FRACTION
from psyvox.analysis.settings import AnalysisSettings
from psyvox.analysis.voiced_frames import VoicedFrames
from psyvox.cohort.inclusion import Cohort, describe_insufficient_sample_size, extract_cohort_features
from psyvox.corpus.reader import CorpusSource, read_corpus
from psyvox.corpus.speakers import read_speakers
from psyvox.corpus.target import read_target
from psyvox.dsp.core.frames import HOP_S, NYQUIST_HZ
from psyvox.dsp.core.stft import VTLN_MAX_FREQUENCY_HZ
from psyvox.dsp.pitch.voicing import MAX_SPEECH_DURATION_S
from psyvox.errors import ErrorCode, InputError
from psyvox.extraction.corpus_features import CorpusMeasurements
from psyvox.extraction.options import define_job
from psyvox.extraction.voiced_frames import FRAME_SETS, build_voiced_frames
from psyvox.models.vtln.transformer import WARP_FACTOR_GRIDS
from psyvox.notices import Notice, NoticeCode
from psyvox.schemas.replication import VtlnResults
from psyvox.workflows.base_result import Result, serialize_table_rows
from psyvox.workflows.options import SeededOptions, TargetOptions
from psyvox.workflows.provenance import build_result_fields
from psyvox.workflows.replication import published_results
from psyvox.workflows.replication.speaker_metadata import has_sex_for_most_speakers, read_speaker_metadata
from psyvox.workflows.replication.vtln_accuracy import PairEvaluation, build_skipped_evaluation, evaluate_class_pair
from psyvox.workflows.replication.vtln_factors import (
    compute_mean_spectra,
    estimate_speaker_factors,
    summarize_factors,
)

MAX_SPEAKER_COUNT = 1000
_MIN_CLASS_SPEAKER_COUNT = 2
_MAX_SAMPLE_FRAME_COUNT = round(MAX_SPEECH_DURATION_S / HOP_S)
_ACCURACY_COLUMNS = ["method", "pair", "accuracy", "low", "high", "n_speakers", "note"]
_BEST_METHOD_COLUMNS = ["pair", "method", "uncorrected", "accuracy", "low", "high", "evidence", "note"]
_PREDICTION_COLUMNS = ["speaker", "label", "pair", "method", "score", "predicted"]
# The job's overall progress at the end of each stage.
_EXTRACTION_END_FRACTION = 0.1
_FACTOR_ESTIMATION_END_FRACTION = 0.2
_CLASSIFICATION_END_FRACTION = 0.99


@dataclass(frozen=True, kw_only=True, repr=False)
class VtlnReplication(Result):
    """The result of `psyvox.replicate_vtln`. It also has the attributes of every `Result`.

    Attributes
    ----------
    table1 : pandas.DataFrame
        The mean and SD of the warp factors, by method and sex.
    table2 : pandas.DataFrame
        The balanced accuracy of each method on each pair of classes.
    best : pandas.DataFrame
        The best method of each pair, with its accuracy corrected for selection bias.
    factors : pandas.DataFrame
        Each speaker's warp factors.
    predictions : pandas.DataFrame
        Each speaker's held-out scores.
    spectra : dict of str to pandas.DataFrame
        By warp, each speaker's mean filter outputs in dB, indexed by speaker and sex.

    Examples
    --------
    >>> import psyvox
    >>> table_path = psyvox.write_demo_corpus("psyvox-demo", speakers=6)
    >>> result = psyvox.replicate_vtln(table_path, jobs=1)
    >>> list(result.spectra)
    ['no warp', 'F3', 'likelihood']
    """

    job = "replicate vtln"
    schema = VtlnResults
    tables = ("table1", "table2", "factors", "predictions", "details")

    table1: pd.DataFrame
    table2: pd.DataFrame
    best: pd.DataFrame
    factors: pd.DataFrame
    predictions: pd.DataFrame
    spectra: dict[str, pd.DataFrame]

    def _format_finding(self) -> str:
        evaluated_pairs = self.best.dropna(subset="accuracy")
        if evaluated_pairs.empty:
            return "no pair of classes has enough speakers for the VTLN paper's classifier."
        significant_count = int(evaluated_pairs["evidence"].sum())
        evidence_text = "evidence" if significant_count else "no evidence"
        if len(evaluated_pairs) == 1:
            pair = evaluated_pairs.iloc[0]
            pair_text = pair["pair"]
            accuracy_text = f"is {pair['accuracy']:.0%} (95% interval {pair['low']:.0%} to {pair['high']:.0%})"
        else:
            accuracies = evaluated_pairs["accuracy"]
            pair_text = f"{significant_count or 'any'} of the {len(evaluated_pairs)} pairs of classes"
            accuracy_text = f"runs from {accuracies.min():.0%} to {accuracies.max():.0%}"
        return (
            f"there is {evidence_text} that the VTLN paper's classifier separates {pair_text}: "
            f"the best row's corrected accuracy {accuracy_text}, and chance is 50%."
        )

    def _serialize(self) -> VtlnResults:
        return {
            **self._serialize_common_keys(),
            "best": serialize_table_rows(self.best),
            "table1": serialize_table_rows(self.table1),
            "table2": serialize_table_rows(self.table2),
            "published": published_results.VTLN_RESULTS,
        }


@dataclass(frozen=True, kw_only=True)
class VtlnOptions(SeededOptions, TargetOptions):
    """The keywords of `psyvox.replicate_vtln`."""

    voices: str = "paper"
    bandwidth_hz: float = NYQUIST_HZ


@define_job(VtlnOptions)
def replicate_vtln(corpus: CorpusSource, options: VtlnOptions) -> VtlnReplication:
    """Run the VTLN paper's experiment on two or more classes.

    Parameters
    ----------
    corpus : path or pandas.DataFrame
        A table with ``path``, ``speaker`` and the target. The sex-dependent warps also need ``sex``.
    voices : {"paper", "all"}, default "paper"
        The formant gate and the grid of warp factors: the paper's, or wider ones that cover all voices.
    target : str, default "label"
        The column that holds a label or a score. Three or more classes are compared in pairs.
    speaker : str, optional
        The column of speaker ids, if its name is not a recognized one. Each id must be one person.
    seed : int, default 0
        The seed of the best method's bias correction. No other result depends on it.
    positive, scale, cutoff, bandwidth_hz, encoding, missing_values
        As in `psyvox.study`.
    jobs, cache, scheduler, timeout_s, progress, on_progress
        As in `psyvox.extract`. None of them changes the result.

    Returns
    -------
    VtlnReplication
        Tables 1 and 2, and each speaker's factors and held-out scores.

    Raises
    ------
    InputError
        If ``voices`` is unknown, the table is invalid or ambiguous, or it has too few or more than 1000 speakers.

    Examples
    --------
    >>> import psyvox
    >>> table_path = psyvox.write_demo_corpus("psyvox-demo", speakers=15)
    >>> result = psyvox.replicate_vtln(table_path, voices="all", jobs=1)
    >>> list(result.best["pair"])
    ['control vs mild', 'control vs strong', 'mild vs strong']
    """
    if options.voices not in WARP_FACTOR_GRIDS:
        raise InputError(
            f"`voices` is {options.voices!r}. Choose from {', '.join(WARP_FACTOR_GRIDS)}.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="voices",
        )
    cohort = _build_cohort(corpus, options)
    cohort.exclude_small_classes()  # Before extraction, so that their recordings cannot narrow the common band.
    metadata = read_speaker_metadata(cohort)

    settings = AnalysisSettings(bandwidth_hz=options.bandwidth_hz)
    extraction_options = options.select_progress_range(0, _EXTRACTION_END_FRACTION)
    (measurements,) = extract_cohort_features(
        [cohort], FRAME_SETS, settings, extraction_options, frame_set_names=FRAME_SETS
    )
    cohort.exclude_small_classes()
    metadata = metadata.assign(label=cohort.target.labels).loc[cohort.sort_included_rows(measurements.audio_digests)]
    samples = _build_speaker_samples(metadata, measurements)

    factor_tracker = options.tracker.select_range(_EXTRACTION_END_FRACTION, _FACTOR_ESTIMATION_END_FRACTION)
    factors = estimate_speaker_factors(samples, voices=options.voices, jobs=options.jobs, progress=factor_tracker)
    evaluations = _evaluate_class_pairs(samples, cohort.count_group_speakers(), options)
    cohort.notices += _collect_sex_notices(samples)
    cohort.notices += _collect_sample_notices(samples, factors, measurements.settings)

    accuracy_rows = [row for evaluation in evaluations for row in evaluation.accuracy_rows]
    predictions = pd.concat([evaluation.predictions for evaluation in evaluations], ignore_index=True)
    result = VtlnReplication(
        table1=summarize_factors(factors, options.voices),
        table2=pd.DataFrame(accuracy_rows, columns=_ACCURACY_COLUMNS).astype({"n_speakers": "Int64"}),
        best=pd.DataFrame([evaluation.best_method_row for evaluation in evaluations], columns=_BEST_METHOD_COLUMNS),
        factors=factors,
        predictions=predictions.reindex(columns=_PREDICTION_COLUMNS),
        spectra=compute_mean_spectra(samples, factors),
        **build_result_fields(
            cohort, measurements, voices=options.voices, encoding=options.encoding, seed=options.seed
        ),
    )
    result.log_warnings()
    return result


def _build_cohort(source: CorpusSource, options: VtlnOptions) -> Cohort:
    """Read the cohort of ``source``. Raise `InputError` if it has more than `MAX_SPEAKER_COUNT` speakers."""
    corpus = read_corpus(source, encoding=options.encoding, missing_values=options.missing_values)
    speaker_ids = read_speakers(corpus, options.speaker)
    target = read_target(corpus, options.target, positive=options.positive, scale=options.scale, cutoff=options.cutoff)
    cohort = Cohort(corpus, speaker_ids, target, min_speaker_count=_MIN_CLASS_SPEAKER_COUNT)
    speaker_count = speaker_ids[cohort.included_rows].nunique()
    if speaker_count > MAX_SPEAKER_COUNT:
        raise InputError(
            f"The table has {speaker_count} speakers, over the limit of {MAX_SPEAKER_COUNT} for leave-one-speaker-out "
            "cross-validation. Use a sample of the speakers, or run psyvox study.",
            code=ErrorCode.LIMIT_EXCEEDED,
            column=str(speaker_ids.name),
        )
    return cohort


def _build_speaker_samples(metadata: pd.DataFrame, measurements: CorpusMeasurements) -> pd.DataFrame:
    """Return the ``speaker``, ``sex``, ``label`` and ``frames`` of each speaker in each of their classes.

    The paper has 30 s of each speaker, so the recordings are concatenated and subsampled to that duration.
    """
    key_columns = ["speaker", "sex", "label"]
    sample_rows = []
    for (speaker_id, sex, label), recordings in metadata.groupby(key_columns):
        recording_frames = [
            build_voiced_frames(measurements, row, speaker=speaker_id, sex=sex) for row in recordings.index
        ]
        speaker_frames = VoicedFrames.from_recordings([frames for frames in recording_frames if frames])
        sample_rows.append((speaker_id, sex, label, speaker_frames.subsample_frames(_MAX_SAMPLE_FRAME_COUNT)))
    return pd.DataFrame(sample_rows, columns=[*key_columns, "frames"])


def _evaluate_class_pairs(
    samples: pd.DataFrame, speaker_counts: dict[str, int], options: VtlnOptions
) -> list[PairEvaluation]:
    """Evaluate each pair of the classes in ``speaker_counts``. A pair with too few speakers gets only a note."""
    notes_by_pair = {
        class_pair: describe_insufficient_sample_size({label: speaker_counts[label] for label in class_pair})
        for class_pair in combinations(speaker_counts, 2)
    }
    comparison_count = list(notes_by_pair.values()).count("")
    tracker = options.tracker.select_range(_FACTOR_ESTIMATION_END_FRACTION, _CLASSIFICATION_END_FRACTION)
    pair_trackers = iter(tracker.split_range(comparison_count))
    evaluations = []
    for class_pair, note in notes_by_pair.items():
        if note:
            evaluation = build_skipped_evaluation(class_pair, note)
        else:
            evaluation = evaluate_class_pair(
                samples,
                class_pair,
                voices=options.voices,
                seed=options.seed,
                comparison_count=comparison_count,
                jobs=options.jobs,
                progress=next(pair_trackers),
            )
        evaluations.append(evaluation)
    return evaluations


def _collect_sex_notices(samples: pd.DataFrame) -> list[Notice]:
    """Return a notice if the sexes of ``samples`` limit the sex-dependent warps."""
    if not has_sex_for_most_speakers(samples):
        message = "Half or more of the speakers have no sex (F or M), so the sex-dependent warps were left out."
        return [Notice(NoticeCode.SEX_MOSTLY_MISSING, message)]
    sexes = samples.drop_duplicates("speaker")["sex"]
    if missing_sex_count := (sexes == "").sum():
        message = (
            f"Speakers with no sex (F or M): {missing_sex_count}. Their sex-dependent warps use everyone's reference."
        )
        return [Notice(NoticeCode.SEX_PARTLY_MISSING, message)]
    if sexes.nunique() == 1:
        message = "All speakers have the same sex, so the sex-dependent warps equal the sex-independent ones."
        return [Notice(NoticeCode.SINGLE_SEX, message)]
    return []


def _collect_sample_notices(samples: pd.DataFrame, factors: pd.DataFrame, settings: AnalysisSettings) -> list[Notice]:
    """Return notices about speakers without a formant factor, speakers in several classes, and a narrow filterbank."""
    notices = []
    is_missing_f3_factor = factors["factor"].isna() & (factors["method"] == "F3")
    if unwarped_count := factors.loc[is_missing_f3_factor, "speaker"].nunique():
        message = (
            f"Speakers with no frame that passes the gate: {unwarped_count}. The warps by formants leave them as is."
        )
        notices.append(Notice(NoticeCode.NO_FORMANT_FRAMES, message))
    if multiclass_count := (samples["speaker"].value_counts() > 1).sum():
        message = (
            f"Speakers in more than one class: {multiclass_count}. "
            "They are classified once in each, and held out whole."
        )
        notices.append(Notice(NoticeCode.SPEAKER_SCORED_PER_CLASS, message))
    max_frequency_hz = settings.band.cepstral_max_frequency_hz
    if max_frequency_hz < MIN_BAND_COVERAGE_FRACTION * VTLN_MAX_FREQUENCY_HZ:
        message = (
            f"The filters end at {max_frequency_hz:g} Hz and not at the paper's {VTLN_MAX_FREQUENCY_HZ}, "
            "so F4 is often out of reach."
        )
        notices.append(Notice(NoticeCode.NARROW_FILTERBANK, message))
    return notices

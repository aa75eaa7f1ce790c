"""Validate a corpus before a study, and report how its table and recordings were read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import pandas as pd

from psyvox.analysis.frequency_band import MIN_BAND_COVERAGE_FRACTION
from psyvox.analysis.settings import AnalysisSettings
from psyvox.cohort.covariates import resolve_confound_columns
from psyvox.cohort.inclusion import Cohort
from psyvox.cohort.train_test_split import read_partitions
from psyvox.corpus.reader import CorpusSource, read_corpus
from psyvox.corpus.speakers import read_sexes, read_speakers
from psyvox.corpus.target import Target, read_target
from psyvox.corpus.validation import collect_corpus_warnings, find_unlisted_recordings, make_unlisted_notices
from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.errors import InputError
from psyvox.evaluation.group_imbalance import collect_imbalance_notices
from psyvox.extraction.corpus_features import CorpusMeasurements, measure_corpus
from psyvox.extraction.duplicates import (
    find_exact_duplicates,
    make_converted_copy_notices,
    make_exact_duplicate_notices,
)
from psyvox.extraction.feature_table import join_feature_columns
from psyvox.extraction.options import ExecutionOptions, define_job
from psyvox.extraction.quality_warnings import make_quality_notices
from psyvox.features.sets.f0 import FEATURE_SET as PITCH_SET
from psyvox.notices import Notice, NoticeCode, Subject, format_rows
from psyvox.reasons import OK
from psyvox.workflows.check.column_summary import summarize_columns
from psyvox.workflows.options import TargetOptions

_MISSING_GROUP_NAME = "not given"
_EXTRACTION_PROGRESS_RANGE = (0, 0.95)
# Most men have a lower pitch than most women, so a higher male-to-female ratio indicates swapped sex codes.
_MAX_MALE_TO_FEMALE_F0_RATIO = 1.2


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResult:
    """The result of `check`.

    Attributes
    ----------
    columns : pandas.DataFrame
        For each ``column`` of the table, its role (``read_as``) and a summary of its values (``holds``).
    speakers : pandas.DataFrame
        Number of speakers in each ``group``, in total and by sex. Empty if the table has no speakers.
    recordings : pandas.DataFrame
        The table with ``status``, ``status_code``, ``missing``, ``duplicate_of`` (a row number) and ``audio.*``.
    unlisted_paths : list of str
        Recordings that have no row in the table.
    input_errors : list of InputError
        Errors that a study would raise, each with a ``code``. `errors` holds their messages.
    notices : list of Notice
        Exclusions and possible sources of bias, each with a ``code``. `warnings` holds their messages.
    corpus_notes : list of str
        How a directory without a table was read.

    Examples
    --------
    >>> import tempfile
    >>> import psyvox
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     result = psyvox.check(psyvox.write_demo_corpus(directory, speakers=3), jobs=1)
    >>> result.speakers["group"].tolist()
    ['control', 'mild', 'strong']
    """

    columns: pd.DataFrame
    speakers: pd.DataFrame
    recordings: pd.DataFrame
    unlisted_paths: list[str]
    input_errors: list[InputError]
    notices: list[Notice]
    corpus_notes: list[str]

    @property
    def errors(self) -> list[str]:
        """The message of each of ``input_errors``."""
        return [str(error) for error in self.input_errors]

    @property
    def warnings(self) -> list[str]:
        """The message of each of ``notices``, with the files or speakers that it concerns."""
        return [notice.format_with_identifiers() for notice in self.notices]

    @property
    def summary(self) -> str:
        """One line with the speech duration and the numbers of usable recordings, errors and warnings."""
        usable_count = self.recordings["status_code"].eq(OK).sum()
        speech_minutes = self.recordings["audio.speech_s"].sum() / 60
        return (
            f"{usable_count} of {len(self.recordings)} recordings can be measured, "
            f"with {speech_minutes:.1f} min of speech. Errors: {len(self.errors)}. Warnings: {len(self.warnings)}."
        )

    def __repr__(self) -> str:
        return f"<CheckResult: {self.summary}>"


@dataclass(frozen=True, kw_only=True)
class CheckOptions(ExecutionOptions, TargetOptions):
    """The keywords of `psyvox.check`."""

    regress: bool = False
    confounds: str | Iterable[str] | None = None


@dataclass
class _TableValidator:
    """Runs the steps that read a table, and collects their errors instead of raising them."""

    has_table: bool
    errors: list[InputError] = field(default_factory=list)

    def run_step[Value](self, step: Callable[[], Value]) -> Value | None:
        """Return the result of ``step``, or None if it raises `InputError` or the corpus has no table."""
        if not self.has_table:
            return None
        try:
            return step()
        except InputError as error:
            self.errors.append(error)
            return None


@define_job(CheckOptions)
def check(corpus: CorpusSource, options: CheckOptions) -> CheckResult:
    """Read a corpus as `psyvox.study` would, and collect its errors and warnings instead of stopping at the first.

    The only features that are extracted are those of pitch, which determines whether a recording has voiced speech.

    Parameters
    ----------
    corpus : path or pandas.DataFrame
        A table of recordings, or a directory of them.
    target : str, default "label"
        Column that holds a label or a score.
    positive : object, optional
        Label of the cases, if it cannot be inferred.
    scale : str, optional
        Name of the rating scale of a score.
    cutoff : float, optional
        Minimum score of a case.
    regress : bool, default False
        Whether the study will predict the score instead of a class.
    speaker : str, optional
        Column that identifies the speaker, if its name is not recognized.
    confounds : str or iterable of str, optional
        Columns to test for group imbalance, in addition to the default covariates.
    encoding, missing_values
        How the table is read, as in `psyvox.read_corpus`.
    jobs, cache, scheduler, timeout_s, progress, on_progress
        Execution options, as in `psyvox.extract`.

    Returns
    -------
    CheckResult

    Examples
    --------
    >>> import tempfile
    >>> import psyvox
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     result = psyvox.check(psyvox.write_demo_corpus(directory, speakers=3), target="mood", jobs=1)
    >>> print(result.input_errors[0].code)
    missing_column
    """
    parsed_corpus = read_corpus(corpus, encoding=options.encoding, missing_values=options.missing_values)
    validator = _TableValidator(parsed_corpus.has_table)
    speakers = validator.run_step(lambda: read_speakers(parsed_corpus, options.speaker))
    target = validator.run_step(
        lambda: read_target(
            parsed_corpus,
            options.target,
            positive=options.positive,
            scale=options.scale,
            cutoff=options.cutoff,
            regress=options.regress,
        )
    )
    sexes = None if speakers is None else validator.run_step(lambda: read_sexes(parsed_corpus, speakers))
    reserved_columns = [] if speakers is None or target is None else [speakers.name, target.column]
    confound_columns = (
        validator.run_step(
            lambda: resolve_confound_columns(parsed_corpus, options.confounds, reserved_columns=reserved_columns)
        )
        or []
    )

    execution_options = options.select_progress_range(*_EXTRACTION_PROGRESS_RANGE)
    measurements = measure_corpus(parsed_corpus, (PITCH_SET.name,), AnalysisSettings(), execution_options)
    unlisted_paths = find_unlisted_recordings(parsed_corpus)
    paths = parsed_corpus.table["path"]
    duplicate_rows = find_exact_duplicates(measurements.audio_digests)
    notices = [
        *_collect_failure_notices(measurements, paths),
        *make_unlisted_notices(unlisted_paths),
        *make_exact_duplicate_notices(duplicate_rows, paths, speakers),
        *make_converted_copy_notices(measurements.fingerprints, measurements.audio_digests, paths, speakers),
        *make_quality_notices(measurements.table, paths),
        *collect_corpus_warnings(parsed_corpus, target, skipped_columns=[] if speakers is None else [speakers.name]),
        *_collect_narrow_band_notices(measurements, paths),
    ]
    if sexes is not None:
        notices += _collect_swapped_sex_notices(measurements, sexes)
    if target is not None:
        validator.run_step(target.require_direction)
        validator.run_step(lambda: read_partitions(parsed_corpus, None, target))
    if target is not None and speakers is not None:
        cohort = validator.run_step(lambda: Cohort(parsed_corpus, speakers, target))
        if cohort is not None:
            notices += _collect_exclusion_notices(cohort)
            validator.run_step(lambda: cohort.exclude_unusable_recordings(measurements))
            covariate_table = join_feature_columns(parsed_corpus.table, measurements.table)
            notices += collect_imbalance_notices(cohort, covariate_table, measurements.pause_spectra, confound_columns)

    speaker_column = None if speakers is None else speakers.name
    return CheckResult(
        columns=summarize_columns(parsed_corpus, speaker_column, target, confound_columns),
        speakers=_count_speakers(speakers, sexes, target),
        recordings=_build_recording_table(parsed_corpus.table, measurements, duplicate_rows),
        unlisted_paths=unlisted_paths,
        input_errors=validator.errors,
        notices=notices,
        corpus_notes=[notice.format_with_identifiers() for notice in parsed_corpus.notices],
    )


def _group_rows_by_reason(reasons: pd.Series) -> list[tuple[str, pd.Index]]:
    """Return each non-empty value of ``reasons`` with its row numbers."""
    return [(reason, rows) for reason, rows in reasons.index.groupby(reasons).items() if reason != ""]


def _make_subjects(paths: pd.Series) -> tuple[Subject, ...]:
    return tuple(Subject(row, path) for row, path in paths.items())


def _collect_failure_notices(measurements: CorpusMeasurements, paths: pd.Series) -> list[Notice]:
    reasons = measurements.table["status"].replace(OK, "")
    notices = []
    for reason, rows in _group_rows_by_reason(reasons):
        message = f"Not measured ({len(rows)}), {reason}: {format_rows(rows)}."
        notices.append(Notice(NoticeCode.NOT_MEASURED, message, _make_subjects(paths[rows])))
    return notices


def _collect_exclusion_notices(cohort: Cohort) -> list[Notice]:
    return [
        Notice(NoticeCode.ROWS_EXCLUDED, f"A study excludes {format_rows(rows)}: {reason}.")
        for reason, rows in _group_rows_by_reason(cohort.exclusion_details)
    ]


def _collect_narrow_band_notices(measurements: CorpusMeasurements, paths: pd.Series) -> list[Notice]:
    bandwidths_hz = measurements.table["audio.bandwidth_hz"].dropna()
    is_narrow_band = bandwidths_hz < MIN_BAND_COVERAGE_FRACTION * NYQUIST_HZ
    narrow_band_rows = bandwidths_hz[is_narrow_band].sort_values(kind="stable").index
    if narrow_band_rows.empty:
        return []
    message = (
        f"Narrow-band ({len(narrow_band_rows)}). A study limits every recording to the minimum bandwidth, "
        f"{bandwidths_hz.min():g} Hz."
    )
    return [Notice(NoticeCode.NARROW_BAND, message, _make_subjects(paths[narrow_band_rows]))]


def _collect_swapped_sex_notices(measurements: CorpusMeasurements, sexes: pd.Series) -> list[Notice]:
    pitch_hz = measurements.table[PITCH_SET.get_column("mean_hz")]
    female_pitch_hz, male_pitch_hz = pitch_hz.groupby(sexes).median().reindex(["F", "M"])
    is_swapped = male_pitch_hz > _MAX_MALE_TO_FEMALE_F0_RATIO * female_pitch_hz  # False if either is NaN.
    if not is_swapped:
        return []
    message = (
        f"The median pitch is {male_pitch_hz:.0f} Hz for men and {female_pitch_hz:.0f} Hz for women. "
        "Check whether the sex codes are swapped."
    )
    return [Notice(NoticeCode.SWAPPED_SEX_CODES, message)]


def _build_recording_table(
    table: pd.DataFrame, measurements: CorpusMeasurements, duplicate_rows: pd.Series
) -> pd.DataFrame:
    status_table = measurements.table[["status", "status_code", "missing"]]
    status_table = status_table.assign(duplicate_of=duplicate_rows.astype("Int64"))
    return join_feature_columns(table, status_table.join(measurements.audio_metrics)).reset_index(drop=True)


def _count_speakers(speakers: pd.Series | None, sexes: pd.Series | None, target: Target | None) -> pd.DataFrame:
    columns = ["group", "speakers", "women", "men", "sex not given", "recordings"]
    if speakers is None:
        return pd.DataFrame(columns=columns)
    labels = target.labels.replace("", _MISSING_GROUP_NAME) if target else "all"
    recordings = pd.DataFrame({"speaker": speakers, "sex": "" if sexes is None else sexes, "group": labels})
    recordings = recordings[speakers != ""]
    target_group_names = target.group_names if target else ()
    rows = []
    for group_name in dict.fromkeys([*target_group_names, *recordings["group"]]):
        group_recordings = recordings[recordings["group"] == group_name]
        speaker_sexes = group_recordings.drop_duplicates("speaker")["sex"]
        sex_counts = [int((speaker_sexes == sex).sum()) for sex in ("F", "M", "")]
        rows.append((group_name, len(speaker_sexes), *sex_counts, len(group_recordings)))
    return pd.DataFrame(rows, columns=columns)

"""Read the files common to DAIC-WOZ and E-DAIC: ``300_AUDIO.wav``, a transcript, and a PHQ-8 table per partition."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from psyvox.corpus.file_discovery import PathResolver
from psyvox.corpus.layout_spans import LayoutSpans
from psyvox.corpus.layouts._base import (
    AUDIO_SUFFIX_PATTERN,
    CASE_LABEL,
    CorpusListing,
    DirectoryTree,
    build_scored_listing,
    classify_score,
)
from psyvox.corpus.row_selections import parse_row_selections
from psyvox.dsp.core.frames import detect_live_frames
from psyvox.dsp.pitch.srh import track_pitch_srh
from psyvox.errors import RecordingError
from psyvox.io.audio.loading import read_audio
from psyvox.io.intervals import subtract_intervals
from psyvox.io.selection import Selection
from psyvox.io.tables.rating_scales import find_scale
from psyvox.notices import Notice, NoticeCode, make_layout_notices, make_speaker_notice

_PHQ8_SCALE = find_scale("phq-8")
_INTERRUPTIONS_S = {"373": (395, 428), "444": (286, 387)}
_PARTITION_TABLE_PATTERN = r"(?:full_)?(train|dev|test)_split(?:_Depression_AVEC2017)?\.csv"
_MAX_SPEAKERS_PER_SEX_CODE = 7
_PITCH_EXCERPT_S = 60
_MIN_PITCH_RATIO = 1.25


def list_sessions(tree: DirectoryTree, transcript_suffix: str) -> list[dict[str, str]]:
    """List the recordings with their transcripts.

    Parameters
    ----------
    tree : DirectoryTree
        The files of the corpus.
    transcript_suffix : str
        The end of a transcript's stem. Its case distinguishes the two corpora.

    Returns
    -------
    list[dict[str, str]]
        The ``path``, ``speaker`` and ``segments`` of each recording; empty if no transcript has that suffix.
    """
    transcripts_by_speaker = defaultdict(list)
    for file, match in tree.match_files(rf"(\d+)_{transcript_suffix}\.csv"):
        if transcript_suffix in file.name:
            transcripts_by_speaker[match[1]].append(file)
    if not transcripts_by_speaker:
        return []
    rows = []
    for file, match in tree.match_files(rf"(\d+)_AUDIO{AUDIO_SUFFIX_PATTERN}"):
        speaker_id = match[1]
        transcript_path = file.with_name(f"{speaker_id}_{transcript_suffix}.csv")
        candidate_paths = transcripts_by_speaker[speaker_id]
        if candidate_paths and transcript_path not in candidate_paths:
            transcript_path = candidate_paths[0]
        rows.append({"path": file.as_posix(), "speaker": speaker_id, "segments": transcript_path.as_posix()})
    return rows


def skip_interruptions(rows: list[dict[str, str]], spans: LayoutSpans) -> list[Notice]:
    """Exclude the known interruptions from their sessions.

    Parameters
    ----------
    rows : list[dict[str, str]]
        The rows from `list_sessions`. Each gains an empty ``skip_s`` cell.
    spans : LayoutSpans
        The interruptions are added to its ``skipped_spans``.

    Returns
    -------
    list[Notice]
        One notice per interruption.
    """
    notices = []
    for row in rows:
        row["skip_s"] = ""
        if row["speaker"] in _INTERRUPTIONS_S:
            start_s, end_s = _INTERRUPTIONS_S[row["speaker"]]
            spans.skipped_spans[row["path"]] = [(start_s, end_s)]
            message = f"A known interruption of {end_s - start_s} s in one session is excluded."
            notices.append(make_speaker_notice(NoticeCode.INTERRUPTION, message, [row["speaker"]]))
    return notices


def build_daic_listing(
    corpus_name: str, tree: DirectoryTree, rows: list[dict[str, str]], notices: list[Notice], spans: LayoutSpans
) -> CorpusListing:
    """Join the partition tables to ``rows``. The score determines the label, and pitch the meaning of the sex codes.

    Parameters
    ----------
    corpus_name : str
        The name of the corpus.
    tree : DirectoryTree
        The files of the corpus.
    rows : list[dict[str, str]]
        The rows from `list_sessions`, modified in place.
    notices : list[Notice]
        The layout reader's notices, modified in place.
    spans : LayoutSpans
        The turns and skipped spans of the rows.

    Returns
    -------
    CorpusListing
        The rows with ``sex``, ``partition``, ``phq8`` and ``label``.
    """
    records_by_speaker = _read_partition_tables(tree)
    discordant_speakers = []
    for row in rows:
        record = records_by_speaker.get(row["speaker"], {})
        row["sex"] = record.get("gender", "")
        row["partition"] = record.get("partition", "")
        row["phq8"] = record.get("phqscore", "")
        label = classify_score(row["phq8"], _PHQ8_SCALE)
        opposite_code = "0" if label == CASE_LABEL else "1"
        if label and record.get("phqbinary") == opposite_code:
            discordant_speakers.append(row["speaker"])
    if discordant_speakers:
        message = "Speakers whose published label contradicts their score: {count}. The score determines the label."
        notices.append(make_speaker_notice(NoticeCode.LABEL_CONTRADICTS_SCORE, message, discordant_speakers))
    sex_notices = _decode_sexes(tree, rows, spans)
    listing = build_scored_listing(corpus_name, rows, notices + sex_notices, score_column="phq8", scale=_PHQ8_SCALE)
    return replace(listing, spans=spans)


def _read_partition_tables(tree: DirectoryTree) -> dict[str, dict[str, str]]:
    """Return the non-empty cells and the partition of each participant, merged over all the tables."""
    records_by_speaker: dict[str, dict[str, str]] = defaultdict(dict)
    for file, match in tree.match_files(_PARTITION_TABLE_PATTERN):
        for row in tree.read_rows(file):
            record = {column.replace("phq8", "phq"): cell for column, cell in row.items() if cell}
            record["partition"] = match[1].lower()
            records_by_speaker[row.get("participantid", "")] |= record
    return records_by_speaker


def _decode_sexes(tree: DirectoryTree, rows: list[dict[str, str]], spans: LayoutSpans) -> list[Notice]:
    """Replace the sex codes 0 and 1 in ``rows`` with F and M, if their median pitches clearly differ."""
    rows_by_code = {code: [row for row in rows if row["sex"] == code] for code in "01"}
    if not all(rows_by_code.values()):
        return []
    f0_hz_by_code = {}
    for code, code_rows in rows_by_code.items():
        f0_estimates_hz = filter(None, (_measure_median_f0_hz(tree, row, spans) for row in code_rows))
        speaker_f0_hz = list(islice(f0_estimates_hz, _MAX_SPEAKERS_PER_SEX_CODE))
        f0_hz_by_code[code] = float(np.median(speaker_f0_hz)) if speaker_f0_hz else np.nan
    male_code, female_code = sorted(f0_hz_by_code, key=f0_hz_by_code.__getitem__)
    male_f0_hz = f0_hz_by_code[male_code]
    female_f0_hz = f0_hz_by_code[female_code]
    is_separated = female_f0_hz >= _MIN_PITCH_RATIO * male_f0_hz  # False for NaN
    if not is_separated:
        return make_layout_notices("Pitch does not show which code of Gender is female, so sex is left as coded.")
    for code, sex in ((female_code, "F"), (male_code, "M")):
        for row in rows_by_code[code]:
            row["sex"] = sex
    return make_layout_notices(
        f"Gender {female_code} is read as female: its median F0 is {female_f0_hz:.0f} Hz, against {male_f0_hz:.0f} Hz "
        "for the other code."
    )


def _measure_median_f0_hz(tree: DirectoryTree, row: dict[str, str], spans: LayoutSpans) -> float | None:
    """Return the median F0 of the participant's turns within `_PITCH_EXCERPT_S` of the first, if it is measurable."""
    filled_rows, cell_spans = spans.fill_cells([row])
    (selection,) = parse_row_selections(pd.DataFrame(filled_rows), PathResolver(tree.root), tree.encoding, cell_spans)
    if not isinstance(selection, Selection) or not selection.turns:
        return None
    start_s = max(selection.turns[0][0], 0)
    excerpt_turns = subtract_intervals(selection.turns, ((start_s + _PITCH_EXCERPT_S, np.inf),))
    excerpt_selection = replace(selection, start_s=start_s, turns=excerpt_turns)
    with suppress(RecordingError):
        samples = read_audio(tree.root / row["path"], excerpt_selection).samples
        f0_hz = track_pitch_srh(samples, detect_live_frames(samples))[0]
        return float(np.nanmedian(f0_hz)) if np.isfinite(f0_hz).any() else None
    return None

"""Detect rows that hold the same audio, either sample for sample or after a format conversion."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain
from operator import itemgetter

import numpy as np
import pandas as pd

from psyvox.dsp.quality.fingerprint import find_matching_fingerprints
from psyvox.errors import format_truncated_list
from psyvox.notices import Notice, NoticeCode, Subject


def find_exact_duplicates(audio_digests: pd.Series) -> pd.Series:
    """Find the rows whose samples equal those of an earlier row.

    Parameters
    ----------
    audio_digests : Series of str
        Each row's audio digest. Rows with ``""`` are ignored.

    Returns
    -------
    Series
        The first row with the same digest, indexed by the duplicate row.
    """
    rows = audio_digests.index.to_series()
    first_rows = rows.groupby(audio_digests).transform("first")
    is_duplicate = (first_rows != rows) & (audio_digests != "")
    return first_rows[is_duplicate]


def make_exact_duplicate_notices(
    original_rows: pd.Series, paths: pd.Series, speaker_ids: pd.Series | None
) -> list[Notice]:
    """Return notices of exact duplicates.

    Parameters
    ----------
    original_rows : Series
        The result of `find_exact_duplicates`.
    paths : Series of str
        Each row's file.
    speaker_ids : Series of str or None
        Each row's speaker. Duplicates under two speakers get a separate notice.

    Returns
    -------
    list of Notice
    """
    return _make_pair_notices(
        original_rows, paths, speaker_ids, code=NoticeCode.DUPLICATE_AUDIO, heading="Duplicated audio"
    )


def make_converted_copy_notices(
    fingerprints: pd.Series, audio_digests: pd.Series, paths: pd.Series, speaker_ids: pd.Series | None
) -> list[Notice]:
    """Return notices of rows that are probably converted copies of an earlier row.

    Matching fingerprints are not proof, and stimuli can be similar by design, so the user decides what to exclude.

    Parameters
    ----------
    fingerprints : Series of list of float
        Each row's audio fingerprint, or an empty list.
    audio_digests : Series of str
        Each row's audio digest. Exact duplicates are not reported.
    paths, speaker_ids
        As in `make_exact_duplicate_notices`.

    Returns
    -------
    list of Notice
    """
    original_rows = _find_converted_copies(fingerprints, audio_digests)
    notices = _make_pair_notices(
        original_rows, paths, speaker_ids, code=NoticeCode.CONVERTED_COPY, heading="Probably converted copies"
    )
    remedy = "Listen to each pair, and remove confirmed copies."
    return [replace(notice, message=f"{notice.message} {remedy}") for notice in notices]


def _find_converted_copies(fingerprints: pd.Series, audio_digests: pd.Series) -> pd.Series:
    """Return the earlier row with a matching level contour and pitch, indexed by the row that matches it."""
    is_candidate = fingerprints.map(len).gt(0) & ~audio_digests.duplicated()
    candidate_fingerprints = fingerprints[is_candidate]
    rows = candidate_fingerprints.index
    index_pairs = find_matching_fingerprints(np.array(candidate_fingerprints.tolist())) if len(rows) else ()
    sorted_pairs = sorted(index_pairs, key=itemgetter(1))
    return pd.Series({rows[copy_index]: rows[original_index] for original_index, copy_index in sorted_pairs})


def _make_pair_notices(
    original_rows: pd.Series, paths: pd.Series, speaker_ids: pd.Series | None, *, code: NoticeCode, heading: str
) -> list[Notice]:
    """Return one notice for the pairs whose speakers differ, and one for the remaining pairs.

    The index holds row numbers, or labels such as ``3 of the test set``.
    """
    pairs_by_heading = defaultdict(list)
    for row, original_row in original_rows.items():
        has_two_speakers = speaker_ids is not None and speaker_ids[row] != speaker_ids[original_row]
        pair_heading = f"{heading} under two speakers" if has_two_speakers else heading
        pairs_by_heading[pair_heading].append((original_row, row))
    notices = []
    for pair_heading, pairs in pairs_by_heading.items():
        pairs_text = format_truncated_list(f"row {original_row} = row {row}" for original_row, row in pairs)
        rows = chain.from_iterable(pairs)
        subjects = tuple(Subject(None if isinstance(row, str) else row, paths[row]) for row in rows)
        notices.append(Notice(code, f"{pair_heading} ({len(pairs)}): {pairs_text}.", subjects))
    return notices

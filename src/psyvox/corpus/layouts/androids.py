"""The Androids corpus (Tao, Esposito and Vinciarelli 2023): ``01_CF56_1.wav``, with ``interview_timedata.csv``."""

import re
from math import isfinite

from psyvox.corpus.layout_spans import LayoutSpans
from psyvox.corpus.layouts._base import AUDIO_SUFFIX_PATTERN, CASE_LABEL, CONTROL_LABEL, CorpusListing, DirectoryTree
from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import parse_number
from psyvox.io.tables.readers import read_text
from psyvox.notices import Notice, NoticeCode, Subject, make_layout_notices

_STEM_PATTERN = r"(\d+)_([CP])([FM])(\d+|x+)_(\d|x)"


def read_layout(tree: DirectoryTree) -> CorpusListing | None:
    """Read ``tree`` as the Androids corpus, or return None if it has another layout."""
    audio_matches = tree.match_files(_STEM_PATTERN + AUDIO_SUFFIX_PATTERN)
    if not audio_matches:
        return None
    turns_by_stem = _read_turns(tree)
    rows = []
    interviews_without_turns = []
    spans = LayoutSpans()
    for file, match in audio_matches:
        speaker_number, group_code, sex, age, education = (part.upper() for part in match.groups())
        task = tree.find_directory_prefix(file, ("reading", "interview"))
        turns = turns_by_stem.get(file.stem.upper(), [])
        if task == "interview" or (turns and not task):
            spans.turns[file.as_posix()] = turns
        if task == "interview" and not turns:
            interviews_without_turns.append(Subject(path=file.as_posix()))
        rows.append(
            {
                "path": file.as_posix(),
                "speaker": f"{speaker_number}_{group_code}",
                "sex": sex,
                "age": age.strip("X"),
                "education": education.strip("X"),
                "task": task,
                "segments": "",
                "label": CASE_LABEL if group_code == "P" else CONTROL_LABEL,
            }
        )
    notices = make_layout_notices(
        "The speaker is the number with its C or P, since the numbers repeat between the groups.",
        "Of an interview only the participant's turns are analysed, and its clips are not read again.",
    )
    recordings_without_task = tuple(Subject(path=row["path"]) for row in rows if not row["task"])
    if recordings_without_task:
        message = (
            f"Recordings whose directory names no task: {len(recordings_without_task)}. Any that has turns is "
            "restricted to them."
        )
        notices.append(Notice(NoticeCode.UNKNOWN_TASK, message, recordings_without_task))
    if interviews_without_turns:
        message = (
            f"Interviews with no usable turns in the corpus's time data: {len(interviews_without_turns)}. They are not "
            "measured."
        )
        notices.append(Notice(NoticeCode.NO_TURNS, message, tuple(interviews_without_turns)))
    return CorpusListing("Androids", rows, notices, spans=spans)


def _read_turns(tree: DirectoryTree) -> dict[str, list[tuple[float, float]]]:
    """Return the participant's turns in seconds, by uppercase file stem. Malformed lines are ignored."""
    turns_by_stem = {}
    for file, _ in tree.match_files(r"interview_timedata\.csv"):
        try:
            text = read_text(tree.register_input(file), tree.encoding)
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.", code=ErrorCode.UNREADABLE_FILE) from error
        for line in text.splitlines():
            delimiter_pattern = r"[;\t]" if re.search(r"[;\t]", line) else ","
            stem, *cells = (cell.strip(" '\"") for cell in re.split(delimiter_pattern, line))
            times_s = [time_s for time_s in map(parse_number, cells) if time_s is not None and isfinite(time_s)]
            nonempty_count = sum(map(bool, cells))
            if len(times_s) == nonempty_count and len(times_s) % 2 == 0:
                turns_by_stem[stem.upper().removesuffix(".WAV")] = list(zip(times_s[::2], times_s[1::2], strict=True))
    return turns_by_stem

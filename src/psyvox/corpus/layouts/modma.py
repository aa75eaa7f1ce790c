"""MODMA's speech (Cai et al. 2022): ``02010004/01.wav``, with a workbook of ``subject id``, ``type`` and ``PHQ-9``."""

from psyvox.corpus.layouts._base import AUDIO_SUFFIX_PATTERN, CASE_LABEL, CONTROL_LABEL, CorpusListing, DirectoryTree
from psyvox.io.tables.column_names import normalize_name
from psyvox.notices import NoticeCode, make_layout_notices, make_speaker_notice

_LABELS_BY_DIAGNOSIS = {"mdd": CASE_LABEL, "hc": CONTROL_LABEL}
_SUBJECT_ID_LENGTHS = (7, 8)


def read_layout(tree: DirectoryTree) -> CorpusListing | None:
    """Read ``tree`` as MODMA, or return None if it has another layout."""
    audio_matches = [
        (file, match)
        for file, match in tree.match_files(rf"(\d\d?){AUDIO_SUFFIX_PATTERN}")
        if _is_subject_id(file.parent.name)
    ]
    if not audio_matches:
        return None
    subjects_by_id = {
        row["subjectid"].lstrip("0"): row
        for file, _ in tree.match_files(r"[^~].*\.xlsx?")  # Excel's lock file starts with ~$
        for row in tree.read_rows(file)
        if {"subjectid", "type"} <= row.keys()
    }
    if not subjects_by_id:
        return None
    rows = []
    for file, match in audio_matches:
        subject = subjects_by_id.get(file.parent.name.lstrip("0"), {})
        rows.append(
            {
                "path": file.as_posix(),
                "speaker": file.parent.name,
                "item": match[1],
                "sex": subject.get("gender", ""),
                "age": subject.get("age", ""),
                "phq9": subject.get("phq9", ""),
                "label": _LABELS_BY_DIAGNOSIS.get(normalize_name(subject.get("type", "")), ""),
            }
        )
    notices = make_layout_notices(
        "The label is the diagnosis, MDD or HC. Ids are matched without the leading zero that the workbook drops.",
        "A few of the published files do not decode; any here are among the recordings that are not measured.",
    )
    unlabeled_speakers = [row["speaker"] for row in rows if not row["label"]]
    if unlabeled_speakers:
        message = "Speakers with no diagnosis in the workbook, and so no label: {count}."
        notices.append(make_speaker_notice(NoticeCode.NO_LABEL, message, unlabeled_speakers))
    return CorpusListing("MODMA", rows, notices, "phq9")


def _is_subject_id(directory_name: str) -> bool:
    return directory_name.isdigit() and len(directory_name) in _SUBJECT_ID_LENGTHS

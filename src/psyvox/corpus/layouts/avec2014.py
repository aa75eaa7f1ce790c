"""AVEC 2014 (Valstar et al. 2014): ``203_1_Freeform_video.mp4``, with its BDI-II in ``203_1_Depression.csv``."""

from collections import defaultdict

from psyvox.corpus.layouts._base import (
    AUDIO_SUFFIX_PATTERN,
    CorpusListing,
    DirectoryTree,
    build_scored_listing,
    classify_score,
    format_score,
)
from psyvox.io.tables.rating_scales import find_scale
from psyvox.notices import Notice, NoticeCode, make_layout_notices, make_speaker_notice

_BDI_SCALE = find_scale("bdi-ii")


def read_layout(tree: DirectoryTree) -> CorpusListing | None:
    """Read ``tree`` as AVEC 2014, or return None if it has another layout."""
    media_matches = tree.match_files(rf"(\d+)_(\d+)_(Freeform|Northwind)_(?P<medium>video|audio){AUDIO_SUFFIX_PATTERN}")
    if not media_matches:
        return None
    scores_by_visit = defaultdict(set)
    for file, match in tree.match_files(r"(\d+)_(\d+)_Depression\.csv"):
        scores_by_visit[match.groups()].add(tree.read_number(file))
    # Videos sort first, so that an audio file overwrites the row of its video.
    media_matches.sort(key=lambda file_match: file_match[1]["medium"].lower(), reverse=True)
    rows_by_recording = {}
    for file, match in media_matches:
        speaker_id, visit, task, _ = match.groups()
        scores = scores_by_visit[speaker_id, visit] - {None}
        score = scores.pop() if len(scores) == 1 else None
        rows_by_recording[speaker_id, visit, task.lower()] = {
            "path": file.as_posix(),
            "speaker": speaker_id,
            "visit": visit,
            "task": task.lower(),
            "partition": tree.find_directory_prefix(file, ("train", "dev", "test")),
            "bdi": format_score(score),
        }
    notices = make_layout_notices(
        "The speaker is the first number of a file's name, so all of a person's visits share a fold."
    )
    notices += _check_speaker_consistency(list(rows_by_recording.values()))
    if len(rows_by_recording) < len(media_matches):
        notices += make_layout_notices("A recording that exists as both audio and video is read once.")
    rows = [rows_by_recording[key] for key in sorted(rows_by_recording)]
    return build_scored_listing("AVEC 2014", rows, notices, score_column="bdi", scale=_BDI_SCALE)


def _check_speaker_consistency(rows: list[dict[str, str]]) -> list[Notice]:
    """Report the speakers who are in several partitions, and those who are in several classes."""
    labels_by_speaker = defaultdict(set)
    partitions_by_speaker = defaultdict(set)
    for row in rows:
        labels_by_speaker[row["speaker"]].add(classify_score(row["bdi"], _BDI_SCALE))
        partitions_by_speaker[row["speaker"]].add(row["partition"])
    notices = []
    multipartition_speakers = [speaker for speaker, partitions in partitions_by_speaker.items() if len(partitions) > 1]
    if multipartition_speakers:
        message = "Speakers that the official partitions share: {count}."
        notices.append(make_speaker_notice(NoticeCode.SPEAKER_IN_SEVERAL_PARTITIONS, message, multipartition_speakers))
    multiclass_speakers = [speaker for speaker, labels in labels_by_speaker.items() if len(labels - {""}) > 1]
    if multiclass_speakers:
        message = "Each visit has its own label. Speakers whose label changes: {count}."
        notices.append(make_speaker_notice(NoticeCode.SPEAKER_IN_SEVERAL_CLASSES, message, multiclass_speakers))
    return notices

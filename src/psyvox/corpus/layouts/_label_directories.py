"""Read directories structured as ``label/speaker/file``."""

from collections import defaultdict
from pathlib import Path

from psyvox.corpus.file_discovery import find_common_directory
from psyvox.corpus.labels import MAX_CLASS_COUNT
from psyvox.corpus.layouts._base import CorpusListing, DirectoryTree
from psyvox.notices import NoticeCode, make_speaker_notice


def read_label_directories(tree: DirectoryTree) -> CorpusListing | None:
    """Read labels and speakers from the two directory levels below the common directory of all recordings.

    Parameters
    ----------
    tree : DirectoryTree
        The files of a directory.

    Returns
    -------
    CorpusListing or None
        None unless most recordings are at least two levels deep, under 2 to `MAX_CLASS_COUNT` labels.
    """
    common_depth = len(find_common_directory(file.parent for file in tree.recordings).parts)
    directory_names_by_file = {}
    labels_by_speaker = defaultdict(set)
    for file in tree.recordings:
        directory_names = file.parent.parts[common_depth:]
        if len(directory_names) >= 2:
            label, speaker_id = directory_names[:2]
            directory_names_by_file[file] = (label, speaker_id)
            labels_by_speaker[speaker_id].add(label)
    class_count = len({label for label, _ in directory_names_by_file.values()})
    if len(directory_names_by_file) <= len(tree.recordings) / 2 or not 2 <= class_count <= MAX_CLASS_COUNT:
        return None
    rows = []
    for file in tree.recordings:
        label, speaker_id = directory_names_by_file.get(file, ("", ""))
        rows.append({"path": file.as_posix(), "speaker": speaker_id, "label": label})

    recurring_names = [speaker_id for speaker_id, labels in labels_by_speaker.items() if len(labels) > 1]
    is_mostly_recurring = len(recurring_names) > len(labels_by_speaker) / 2
    if is_mostly_recurring and _has_task_directories(recurring_names, directory_names_by_file):
        message = (
            "Directory names recur under the labels ({count}), and may be tasks or visits, not speakers. Give a table "
            "with the columns path, speaker and label."
        )
        notice = make_speaker_notice(NoticeCode.RECURRING_DIRECTORIES, message, recurring_names)
        rows = [{"path": row["path"], "label": row["label"]} for row in rows]
        return CorpusListing("label/folder/file", rows, [notice])
    notices = []
    if recurring_names:
        message = (
            "Speaker directories with the same name under several labels are read as one person ({count}). If they are "
            "different people, rename the directories."
        )
        notices.append(make_speaker_notice(NoticeCode.SPEAKER_IN_SEVERAL_CLASSES, message, recurring_names))
    return CorpusListing("label/speaker/file", rows, notices)


def _has_task_directories(recurring_names: list[str], directory_names_by_file: dict[Path, tuple[str, str]]) -> bool:
    """Return whether ``recurring_names`` have no digits, or most file stems are distributed like speaker ids.

    Such a stem occurs in several directories, all under one label.
    """
    directories_by_stem = defaultdict(set)
    for file, directory_names in directory_names_by_file.items():
        directories_by_stem[file.stem].add(directory_names)
    speaker_stem_count = 0
    for directories in directories_by_stem.values():
        labels = {label for label, _ in directories}
        if len(directories) > 1 and len(labels) == 1:
            speaker_stem_count += 1
    has_digits = any(character.isdigit() for name in recurring_names for character in name)
    return speaker_stem_count > len(directories_by_stem) / 2 or not has_digits

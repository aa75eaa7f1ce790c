"""Find recordings on disk."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from psyvox.errors import RecordingError
from psyvox.io.audio.decoding import decode_audio

AUDIO_SUFFIXES = (
    ".3g2", ".3ga", ".3gp", ".3gpp", ".aac", ".ac3", ".adts", ".aif", ".aifc", ".aiff", ".amr", ".ape", ".asf", ".au",
    ".avi", ".awb", ".bwf", ".caf", ".dss", ".eac3", ".f4a", ".f4v", ".flac", ".flv", ".ircam", ".m2ts", ".m4a", ".m4b",
    ".m4r", ".m4v", ".mka", ".mkv", ".mov", ".mp2", ".mp3", ".mp4", ".mpeg", ".mpg", ".mpga", ".mts", ".mxf", ".nist",
    ".nsp", ".oga", ".ogg", ".ogv", ".oma", ".opus", ".qcp", ".qt", ".qta", ".ra", ".rf64", ".shn", ".snd", ".sph",
    ".spx", ".tta", ".vob", ".voc", ".w64", ".wav", ".wave", ".weba", ".webm", ".wma", ".wmv", ".wv",
)  # fmt: skip
# Files that are not audio use these too.
_AMBIGUOUS_SUFFIXES = (".rm", ".sf", ".ts")


def list_files(directory: Path, *, max_directory_count: int | None = None) -> list[Path]:
    """List the files below ``directory``, following symbolic links and omitting hidden entries.

    Parameters
    ----------
    directory : Path
        The root of the search.
    max_directory_count : int or None
        The maximum number of directories to visit, or None for no limit.

    Returns
    -------
    list[Path]
        The sorted paths.
    """
    listings = islice(_walk_directories(directory), max_directory_count)
    return sorted(parent / file_name for parent, file_names in listings for file_name in file_names)


def list_recordings(directory: Path) -> list[Path]:
    """List the recordings below ``directory``.

    Parameters
    ----------
    directory : Path
        The root of the search.

    Returns
    -------
    list[Path]
        The sorted paths that satisfy `is_recording`.
    """
    return list(filter(is_recording, list_files(directory)))


def find_common_directory(directories: Iterable[Path]) -> Path:
    """Return the deepest directory that contains all ``directories``.

    Parameters
    ----------
    directories : Iterable[Path]
        Either all absolute or all relative.

    Returns
    -------
    Path
        The common ancestor. It has no parts if there is none, as on two drives.
    """
    try:
        return Path(os.path.commonpath(list(directories)))
    except ValueError:
        return Path()


def is_recording(path: Path) -> bool:
    """Return whether a file is a recording, by its extension or, if that is absent or ambiguous, by its content.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    bool
        True for an audio or video file.
    """
    has_extension = any(map(str.isalpha, path.suffix))
    suffix = path.suffix.lower()
    if has_extension and suffix not in _AMBIGUOUS_SUFFIXES:
        return suffix in AUDIO_SUFFIXES
    with suppress(RecordingError), closing(decode_audio(path)) as blocks:
        return next(blocks, None) is not None
    return False


class PathResolver:
    """Resolves the paths in a table's cells against a directory.

    Parameters
    ----------
    root : Path
        The directory that relative paths start from.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._directory_indexes: dict[Path, dict[str, list[str]]] = {}

    def __call__(self, path_text: str) -> Path:
        """Return the path that ``path_text`` denotes. A name that matches several files matches none.

        Parameters
        ----------
        path_text : str
            It may have Windows separators, another case or Unicode form, or omit its extension or leading zeros.

        Returns
        -------
        Path
            The matching file, or a path that does not exist if no single file matches.
        """
        literal_path = self._root / path_text
        if _is_existing_path(literal_path):
            return literal_path
        relative_path = Path(path_text.replace("\\", "/"))
        resolved_path = self._root
        for name in relative_path.parts:
            matches = self._match_entries(resolved_path, name)
            if len(matches) != 1:
                return self._root / relative_path
            resolved_path /= matches[0]
        return resolved_path

    def _match_entries(self, directory: Path, name: str) -> list[str]:
        if _is_existing_path(directory / name):
            return [name]
        if directory not in self._directory_indexes:
            self._directory_indexes[directory] = _index_directory(directory)
        return self._directory_indexes[directory].get(normalize_file_name(name), [])


def normalize_file_name(name: str) -> str:
    """Normalize a file name's case and Unicode form, or drop a number's leading zeros as a spreadsheet does.

    Parameters
    ----------
    name : str
        A file name or stem.

    Returns
    -------
    str
        A key that is equal for equivalent names.
    """
    if name.isdigit():
        return name.lstrip("0")
    return unicodedata.normalize("NFC", name).casefold()


def _is_existing_path(path: Path) -> bool:
    # Unlike Path.exists, os.path.exists is False for a name that is too long or a directory without search permission.
    return os.path.exists(path)  # noqa: PTH110


def _index_directory(directory: Path) -> dict[str, list[str]]:
    """Return the entry names of ``directory`` by normalized name and, for audio files, also by normalized stem."""
    names_by_key = defaultdict(list)
    with suppress(OSError, ValueError):
        for entry in directory.iterdir():
            names_by_key[normalize_file_name(entry.name)].append(entry.name)
            if entry.suffix.lower() in AUDIO_SUFFIXES:
                names_by_key[normalize_file_name(entry.stem)].append(entry.name)
    return names_by_key


def _walk_directories(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each directory below ``root`` once, even if links form a cycle, with its visible file names."""
    visited_paths = {root.resolve()}
    for parent, directory_names, file_names in os.walk(root, followlinks=True):
        visible_names = _exclude_hidden_names(sorted(directory_names))
        names_by_real_path = {Path(os.path.realpath(Path(parent, name))): name for name in visible_names}
        directory_names[:] = [name for real_path, name in names_by_real_path.items() if real_path not in visited_paths]
        visited_paths.update(names_by_real_path)
        yield Path(parent), _exclude_hidden_names(file_names)


def _exclude_hidden_names(names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(".")]

"""Locate and create the user's private cache directory."""

import os
import stat
from pathlib import Path

import platformdirs

_OWNER_PERMISSIONS = stat.S_IRWXU
_NON_OWNER_PERMISSIONS = stat.S_IRWXG | stat.S_IRWXO


def get_cache_root() -> Path | None:
    """Return ``PSYVOX_CACHE_DIR`` or the platform's cache directory for psyvox, or None without a home directory."""
    try:
        return Path(os.environ.get("PSYVOX_CACHE_DIR") or platformdirs.user_cache_path("psyvox")).expanduser()
    except RuntimeError:
        return None


def get_cache_directory(relative_path: str) -> Path | None:
    """Return a subdirectory of the cache root that only this user can access, creating it if necessary.

    Parameters
    ----------
    relative_path : str
        The path under `get_cache_root`, such as ``features``.

    Returns
    -------
    Path or None
        None if the directory is not writable, or another user owns a component of ``relative_path``.
    """
    directory = get_cache_root()
    if directory is None:
        return None
    try:
        for component in Path(relative_path).parts:
            directory /= component
            directory.mkdir(mode=_OWNER_PERMISSIONS, parents=True, exist_ok=True)
            if os.name != "posix":
                continue
            directory_stat = directory.stat()
            if directory_stat.st_uid != os.geteuid():
                return None  # Its owner could read the measurements, and inject results or compiled code.
            if directory_stat.st_mode & _NON_OWNER_PERMISSIONS:
                directory.chmod(directory_stat.st_mode & _OWNER_PERMISSIONS)
    except OSError:
        return None
    return directory if os.access(directory, os.W_OK) else None

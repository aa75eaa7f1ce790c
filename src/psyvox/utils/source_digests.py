"""Compute digests of psyvox's source code, which invalidate cached results when that code changes.

Modules are identified by their dotted names under the top-level package, wherever this module lies within it.
"""

import hashlib
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

DIGEST_LENGTH = 16
MEASUREMENT_LIBRARIES = ("av", "numba", "numpy", "scipy", "soxr")
"""The distributions whose versions can change a measurement."""

_PACKAGE_NAME = __name__.partition(".")[0]
_PACKAGE_DIRECTORY = Path(sys.modules[_PACKAGE_NAME].__path__[0])
# Parsing every module with ast would add a tenth of a second to each run. A test compares the two methods.
_FROM_IMPORT_PATTERN = re.compile(rf"from ({_PACKAGE_NAME}[\w.]*) import (\([^)]*\)|.*)")
_PLAIN_IMPORT_PATTERN = re.compile(rf"import ({_PACKAGE_NAME}\.[\w.]+)")


@cache
def compute_package_digest() -> str:
    """Return a digest of every module of the package."""
    return _hash_modules(_find_module_paths())


@cache
def compute_dependency_digest(*module_names: str) -> str:
    """Return a digest of the named modules and of the package's modules that they transitively import."""
    return _hash_modules(find_dependencies(*module_names))


def find_dependencies(*module_names: str) -> set[str]:
    """Return ``module_names`` and the package's modules that they transitively import, lazily or not."""
    visited_names: set[str] = set()
    pending_names = set(module_names)
    while pending_names:
        name = pending_names.pop()
        visited_names.add(name)
        pending_names |= find_imports(name) - visited_names
    return visited_names


def find_importers(module_name: str) -> list[str]:
    """Return the modules that import ``module_name`` directly."""
    unqualified_name = module_name.rpartition(".")[2]
    return [
        name
        for name in _find_module_paths()
        if unqualified_name in _read_source(name) and module_name in find_imports(name)
    ]


@cache
def find_imports(module_name: str) -> frozenset[str]:
    """Return the package's modules that ``module_name`` names in absolute import statements."""
    source = _read_source(module_name)
    imported_names = set(_PLAIN_IMPORT_PATTERN.findall(source))
    for parent_name, import_list in _FROM_IMPORT_PATTERN.findall(source):
        members_text = re.sub(r"#.*|\bas \w+", "", import_list)  # Remove comments and aliases.
        for member_name in re.findall(r"\w+", members_text):
            qualified_name = f"{parent_name}.{member_name}"
            is_submodule = qualified_name in _find_module_paths()
            imported_names.add(qualified_name if is_submodule else parent_name)
    return frozenset(name for name in imported_names if name in _find_module_paths())


@cache
def _find_module_paths() -> dict[str, str]:
    """Return the path of each module, by dotted name."""
    paths = {}
    for directory, subdirectory_names, file_names in _PACKAGE_DIRECTORY.walk():
        subdirectory_names[:] = [name for name in subdirectory_names if name != "__pycache__"]
        package_name = ".".join([_PACKAGE_NAME, *directory.relative_to(_PACKAGE_DIRECTORY).parts])
        for file_name in file_names:
            if file_name.endswith(".py"):
                module_name = f"{package_name}.{file_name.removesuffix('.py')}".removesuffix(".__init__")
                paths[module_name] = f"{directory}/{file_name}"
    return paths


@cache
def _read_source(module_name: str) -> str:
    return Path(_find_module_paths()[module_name]).read_bytes().decode()


def _hash_modules(module_names: Iterable[str]) -> str:
    sources = [f"{name}\0{_read_source(name)}\0" for name in sorted(module_names)]
    return hashlib.sha256("".join(sources).encode()).hexdigest()[:DIGEST_LENGTH]


@cache
def get_code_version() -> str:
    """Return a string that changes with any module of psyvox or any of `MEASUREMENT_LIBRARIES`."""
    return f"{compute_package_digest()} {get_library_versions(*MEASUREMENT_LIBRARIES)}"


@cache
def get_library_versions(*library_names: str) -> str:
    """Return the installed versions of the named distributions, separated by spaces."""
    return " ".join(map(metadata.version, library_names))

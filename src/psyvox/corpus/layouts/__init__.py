"""Read published corpora without a table. Each public module has a ``read_layout``. See docs/corpora.md."""

import importlib
import pkgutil
from collections.abc import Callable

from psyvox.corpus.layouts._base import CorpusListing, DirectoryTree
from psyvox.errors import ErrorCode, InputError

LAYOUT_READERS: dict[str, Callable[[DirectoryTree], CorpusListing | None]] = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").read_layout
    for module in pkgutil.iter_modules(__path__)
    if not module.name.startswith("_")
}


def detect_layout(tree: DirectoryTree) -> CorpusListing | None:
    """Read ``tree`` as the published corpus whose layout it has.

    Parameters
    ----------
    tree : DirectoryTree
        The files of a directory.

    Returns
    -------
    CorpusListing or None
        None if no layout matches.

    Raises
    ------
    InputError
        If several layouts match.
    """
    listings = list(filter(None, (read_layout(tree) for read_layout in LAYOUT_READERS.values())))
    if len(listings) > 1:
        corpus_names = " and ".join(listing.name for listing in listings)
        raise InputError(
            f"{tree.root} contains {corpus_names}. Give the directory of one corpus.",
            code=ErrorCode.INVALID_CORPUS,
            parameter="corpus",
        )
    return listings[0] if listings else None

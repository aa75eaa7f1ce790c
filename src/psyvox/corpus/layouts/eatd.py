"""EATD (Shen, Yang and Lin 2022): ``t_1/positive.wav``, with the SDS index in ``new_label.txt``."""

import os
import re
from dataclasses import replace
from pathlib import Path

from psyvox.corpus.layouts._base import (
    AUDIO_SUFFIX_PATTERN,
    CorpusListing,
    DirectoryTree,
    build_scored_listing,
    format_score,
)
from psyvox.io.tables.rating_scales import find_scale
from psyvox.notices import make_layout_notices

_SDS_SCALE = replace(find_scale("sds-index"), cutoff=53)
_SDS_INDEX_PER_RAW_POINT = 1.25
_PARTITIONS_BY_PREFIX = {"t": "train", "v": "dev"}


def read_layout(tree: DirectoryTree) -> CorpusListing | None:
    """Read ``tree`` as EATD, or return None if it has another layout."""
    rows = []
    for file, file_match in tree.match_files(rf"(positive|neutral|negative){AUDIO_SUFFIX_PATTERN}"):
        directory_name = Path(os.path.abspath(tree.root / file)).parent.name  # noqa: PTH100
        if directory_match := re.fullmatch(r"([tv])_\d+", directory_name):
            prefix = directory_match[1]
            rows.append(
                {
                    "path": file.as_posix(),
                    "speaker": directory_name,
                    "task": file_match[1].lower(),
                    "partition": _PARTITIONS_BY_PREFIX[prefix],
                    "site": f"batch {prefix}",
                    "sds_index": format_score(_read_sds_index(tree, file.parent)),
                }
            )
    if not rows:
        return None
    notices = make_layout_notices(
        "The speaker is the full directory name: equal numbers after t_ and v_ are two people. Sex is not given.",
        "The denoised _out.wav files are duplicates of the others, and are not read.",
        "The t_ and v_ directories were recorded differently, in stereo and in mono, so they are audited as two sites.",
        "They are also the official training and validation sets, which the column partition gives as train and dev.",
    )
    return build_scored_listing("EATD", rows, notices, score_column="sds_index", scale=_SDS_SCALE)


def _read_sds_index(tree: DirectoryTree, directory: Path) -> float | None:
    """Return the SDS index in ``new_label.txt``, or else convert the raw score in ``label.txt``."""
    sds_index = tree.read_number(directory / "new_label.txt")
    if sds_index is not None:
        return sds_index
    raw_score = tree.read_number(directory / "label.txt")
    return None if raw_score is None else raw_score * _SDS_INDEX_PER_RAW_POINT

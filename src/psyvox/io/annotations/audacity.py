"""Audacity's label export: a start, an end and a label on each line."""

import re
from math import isfinite

from psyvox.errors import ErrorCode, InputError
from psyvox.io.annotations.annotation import Annotation, Tier, group_by_speaker
from psyvox.io.annotations.labels import attribute_labels, split_labels
from psyvox.io.tables.cell_parsing import parse_number

_FIRST_LINE_PATTERN = re.compile(r'\s*"?-?\d[\d.,eE+-]*"?[ \t]+"?-?\d[\d.,eE+-]*"?(?:\s|$)')


def is_audacity(text: str) -> bool:
    """Return whether ``text`` starts with two numbers.

    Parameters
    ----------
    text : str
        The content of a segments file.

    Returns
    -------
    bool
        True for an Audacity label file.
    """
    return bool(_FIRST_LINE_PATTERN.match(text))


def parse_audacity(text: str) -> Tier:
    """Return each label's intervals. Point labels are omitted.

    Parameters
    ----------
    text : str
        The content of a segments file.

    Returns
    -------
    Tier
        The intervals of each speaker or label.
    """
    labels = [
        _parse_line(line, line_number)
        for line_number, line in enumerate(text.replace('"', "").splitlines(), 1)
        if line.strip() and not line.startswith("\\")  # a backslash starts the previous label's frequency range
    ]
    regions = [label for label in labels if label.start_s < label.end_s]
    return group_by_speaker(attribute_labels(split_labels(regions)))


def _parse_line(line: str, line_number: int) -> Annotation:
    fields = [*line.split(None, 2), "", ""]
    start_s = parse_number(fields[0])
    end_s = parse_number(fields[1])
    if start_s is None or end_s is None or not isfinite(start_s + end_s):
        raise InputError(
            f"line {line_number} does not give two times in seconds.",
            code=ErrorCode.MALFORMED_ANNOTATION,
            row=line_number,
        )
    if end_s < start_s:
        raise InputError(
            f"line {line_number} ends before it starts. Give a start and an end, not a duration.",
            code=ErrorCode.MALFORMED_ANNOTATION,
            row=line_number,
        )
    return Annotation(start_s, end_s, text=fields[2].strip())

"""The one logger of psyvox. The command line prints its records, and a Python caller gets the same ones."""

import logging
from collections import Counter
from collections.abc import Iterable

from psyvox.notices import Notice

LOGGER = logging.getLogger("psyvox")

_MAX_LOGGED_REASON_COUNT = 8


def log_notices(notices: Iterable[Notice]) -> None:
    """Log each notice as a warning with its identifiers. The record's ``code`` attribute is the notice's."""
    for notice in notices:
        LOGGER.warning("%s", notice.format_with_identifiers(), extra={"code": notice.code})


def log_reasons(code: str, heading: str, reasons: Iterable[tuple[str, str]]) -> None:
    """Log the most frequent reasons as one warning, each with its count and an example.

    Parameters
    ----------
    code : str
        The ``code`` attribute of the record.
    heading : str
        What happened to the recordings, such as ``Not measured``.
    reasons : iterable of (str, str)
        The name of each recording and the detail of its reason. If there are none, nothing is logged.
    """
    example_names: dict[str, str] = {}
    counts = Counter[str]()
    for name, detail in reasons:
        example_names.setdefault(detail, name)
        counts[detail] += 1
    if not counts:
        return
    lines = [f"{heading}: {counts.total()}"]
    for detail, count in counts.most_common(_MAX_LOGGED_REASON_COUNT):
        names = example_names[detail] if count == 1 else f"{example_names[detail]} and {count - 1} more"
        lines.append(f"  {names}: {detail}")
    if len(counts) > _MAX_LOGGED_REASON_COUNT:
        lines.append("  ... and others, all listed in the output.")
    LOGGER.warning("%s", "\n".join(lines), extra={"code": code})

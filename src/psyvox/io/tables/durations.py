"""Durations whose text states their unit, such as ``3 s``, ``1m30s``, ``PT3S`` or ``0 days 00:00:03``."""

import re

from psyvox.io.tables.cell_parsing import parse_clock_time_s
from psyvox.io.tables.column_names import fold_case

# A comma before exactly three digits could separate thousands.
_NUMBER = r"(\d+(?:\.\d+|,(?!\d{3}(?!\d))\d+)?|\.\d+)"
_UNITS = (
    (r"h|hrs?|hours?", 3600.0),
    (r"m|mins?|minutes?|['\u2032]", 60.0),
    (r"s|secs?|seconds?|\"|''|\u2032\u2032", 1.0),
    (r"ms|msecs?|milliseconds?", 0.001),
)
_COMPONENTS = re.compile("(?:p(?:0d)?t)?" + "".join(rf"(?:{_NUMBER} ?(?:{unit})\.? ?)?" for unit, _ in _UNITS))
_TIMEDELTA = re.compile(r"0 days?(?:,? (\d+:[0-5]\d:[0-5]\d(?:\.\d+)?))?")


def parse_duration_s(cell: str) -> float | None:
    """Parse a duration that states its unit.

    Parameters
    ----------
    cell : str
        The text of a cell.

    Returns
    -------
    float | None
        The duration in seconds, or None if ``cell`` is not such a duration.
    """
    text = fold_case(cell)
    if match := _TIMEDELTA.fullmatch(text):
        return parse_clock_time_s(match[1] or "0")
    match = _COMPONENTS.fullmatch(text)
    if match is None or not any(match.groups()):
        return None
    components = zip(match.groups("0"), _UNITS, strict=True)
    return round(sum(float(number.replace(",", ".")) * unit_s for number, (_, unit_s) in components), 9)

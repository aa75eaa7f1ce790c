"""Validate documents against their schemas."""

from collections.abc import Hashable
from functools import cache
from typing import Any, Literal, cast

lazy import pydantic


def validate_document[Document](
    schema: type[Document], document: object, *, extra: Literal["forbid", "allow"]
) -> Document:
    """Return ``document`` with plain Python values.

    Parameters
    ----------
    schema : type
        A ``TypedDict`` of this package.
    document : object
        Parsed JSON, or the dictionary that is about to be written.
    extra : {"forbid", "allow"}
        What to do with keys that ``schema`` lacks. Writers forbid them. Readers allow them, because a later release
        may add keys without changing the format version.

    Raises
    ------
    ValueError
        If a key is missing, a value has the wrong type, or a number is not finite.
    """
    adapter = _get_adapter(cast("Hashable", schema))
    (validated_document,) = adapter.validate_python((document,), extra=extra)
    return validated_document


@cache
def _get_adapter(schema: Any) -> pydantic.TypeAdapter[Any]:
    # pydantic rejects a config for a bare TypedDict, so the schema is wrapped in a tuple.
    return pydantic.TypeAdapter(tuple[schema], config=pydantic.ConfigDict(allow_inf_nan=False))

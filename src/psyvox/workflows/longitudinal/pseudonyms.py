"""Pseudonyms for a report that shows individual speakers."""

from itertools import product
from string import ascii_uppercase

import pandas as pd

_MIN_LETTER_COUNT = 2


def assign_pseudonyms(visits: pd.DataFrame) -> pd.DataFrame:
    """Assign a pseudonym, such as ``Speaker AB``, to each speaker.

    The order comes from a hash of each speaker's rows, with every measure at full precision. So it is reproducible,
    and a reader who knows the ids but lacks the measures cannot reconstruct it.

    Parameters
    ----------
    visits : pandas.DataFrame
        `FollowResult.visits`.

    Returns
    -------
    pandas.DataFrame
        The columns ``pseudonym`` and ``speaker``, sorted by pseudonym.
    """
    row_hashes = pd.util.hash_pandas_object(visits, index=False)
    speaker_ids = row_hashes.groupby(visits["speaker"]).min().sort_values(kind="stable").index
    letter_count = _MIN_LETTER_COUNT
    while len(ascii_uppercase) ** letter_count < len(speaker_ids):
        letter_count += 1
    letter_groups = product(ascii_uppercase, repeat=letter_count)
    pseudonyms = [f"Speaker {''.join(next(letter_groups))}" for _ in speaker_ids]
    return pd.DataFrame({"pseudonym": pseudonyms, "speaker": speaker_ids})

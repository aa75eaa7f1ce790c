"""Measure how often a simulated column with no missing-value code is taken to have one."""

from collections import Counter

import numpy as np
import pandas as pd

from psyvox.corpus.missing_data.code_detection import Verdict
from psyvox.corpus.missing_data.codes import find_missing_codes

COLUMN_COUNT = 1000
ROW_COUNTS = (20, 50, 100, 500)
DISTRIBUTIONS = {
    "normal": lambda generator, size: generator.normal(generator.uniform(0, 6), 1, size),
    "lognormal": lambda generator, size: generator.lognormal(size=size),
    "exponential": lambda generator, size: generator.exponential(size=size),
    "Pareto": lambda generator, size: generator.pareto(1.5, size),
    "Cauchy": lambda generator, size: generator.standard_cauchy(size),
}


def count_false_positives(distribution: str, decimal_count: int) -> Counter[Verdict]:
    """Return how many of `COLUMN_COUNT` columns get each verdict."""
    generator = np.random.default_rng(0)
    verdict_counts: Counter[Verdict] = Counter()
    for _ in range(COLUMN_COUNT):
        scale = 10 ** generator.uniform(0, 3)
        values = scale * DISTRIBUTIONS[distribution](generator, generator.choice(ROW_COUNTS))
        cells = pd.Series(values.round(decimal_count).astype(str), dtype=object, name="x")
        verdict_counts.update({code.verdict for code in find_missing_codes(cells, ())})
    return verdict_counts


def main() -> None:
    """Print the counts for each distribution and rounding."""
    for decimal_count in (0, 1, 3):
        for distribution in DISTRIBUTIONS:
            counts = count_false_positives(distribution, decimal_count)
            print(
                f"{distribution}, {decimal_count} decimals: {counts[Verdict.MISSING]} missing and "
                f"{counts[Verdict.AMBIGUOUS]} ambiguous of {COLUMN_COUNT}"
            )


if __name__ == "__main__":
    main()

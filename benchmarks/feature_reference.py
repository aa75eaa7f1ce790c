"""Write the reference page of features from their definitions, with each one's agreement within speakers.

python benchmarks/feature_reference.py TABLE > docs/features.md
"""

import sys
from itertools import groupby

import numpy as np

import psyvox
from psyvox.features.sets import DEFAULT_SETS, FEATURE_SETS, list_set_columns, resolve_set_names
from psyvox.stats.reliability import compute_icc

PAGE_HEADER = """# Features

<!-- Written by benchmarks/feature_reference.py from features/sets/. Edit those, not this. -->

A table's column is the set's name, a dot, and the feature's. All sets but `embedding` are measured by default. None
depends on a recording's gain, polarity or offset, and none grows with its length: counts are given as rates. Short
recordings still give noisier values. What a recording is too short or too [narrow](methods/bandwidth.md) for is
missing, with the reason. A source says whose measure it is. The definition is the one given here and on the method's
page: but for the two papers that psyvox implements, details and constants have not been checked against the sources.

**Agreement** is the intraclass correlation, ICC(1), between recordings of one speaker: 1 if they all give the same
value, and 0 if they differ as much as strangers'. It is from 90 LibriSpeech passages (Panayotov et al. 2015) by 70
speakers, ten of whom have three, so it is rough: a feature that is mere chance can reach 0.5. One speaker's passages
share a microphone and a room, which raises it, and their words differ, which lowers it. A dash means that too few
passages have the feature: they are too short for a vowel space, and have no turns.
"""
METHOD_PAGES = {
    "cepstra": "methods/vtln.md#front-end",
    "coordination": "methods/spectral.md#coordination",
    "embedding": "embeddings.md",
    "f0": "methods/pitch.md",
    "pdd": "methods/pdd.md#features",
    "pdd_dct": "methods/pdd.md#features",
}


def compute_iccs(corpus):
    """Return the within-speaker ICC(1) of each default feature in ``corpus``."""
    table = psyvox.extract(corpus)
    speaker_indices = np.unique(table["speaker"], return_inverse=True)[1]
    return {
        column: compute_icc(table[column].to_numpy(), speaker_indices) for column in list_set_columns(*DEFAULT_SETS)
    }


def render_reference_page(icc_by_column):
    """Return docs/features.md as text. A feature that ``icc_by_column`` lacks gets a dash."""
    lines = [PAGE_HEADER]
    for name in resolve_set_names("default,embedding"):
        feature_set = FEATURE_SETS[name]
        method_page = METHOD_PAGES.get(name, f"methods/{name}.md")
        description = sys.modules[feature_set.measure_features.__module__].__doc__.replace("``", "`")
        lines += [f"## `{name}`\n\n{description}\n[Method]({method_page}). Source: {feature_set.source}.\n"]
        lines += ["| Feature | Unit | Definition | Agreement |", "| --- | --- | --- | --- |"]
        for (unit, definition), feature_group in groupby(feature_set.features, feature_set.features.get):
            features = list(feature_group)
            names_text = (
                f"`{features[0]}` to `{features[-1]}`" if len(features) > 10 else "`" + "`, `".join(features) + "`"
            )
            values = ", ".join(format_icc(icc_by_column.get(f"{name}.{feature}", np.nan)) for feature in features)
            lines.append(f"| {names_text} | {unit} | {definition} | {values} |")
        lines.append("")
    return "\n".join(lines)


def format_icc(value):
    return "-" if np.isnan(value) else f"{value:.2f}"


if __name__ == "__main__":
    sys.stdout.write(render_reference_page(compute_iccs(sys.argv[1])))

"""Each set's values on a fixed voice are pinned to its version. See docs/models.md.

After increasing a version, or adding a set, pin it with ``python -m tests.features.sets.test_versions``.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from psyvox.extraction.recording_features import measure_recording
from psyvox.features.sets import ENCODER_SETS, FEATURE_SETS
from tests.support import analyze_samples, synthesize_speech

PINS_PATH = Path(__file__).with_name("set_versions.json")
PINNED_SETS = tuple(name for name in FEATURE_SETS if name not in ENCODER_SETS)


@cache
def measure_fixed_voice():
    """Return the values for four utterances, which are long enough for the vowel space and have pauses."""
    silence = np.zeros(8000)
    samples = np.concatenate([part for seed in range(4) for part in (synthesize_speech(10, seed=seed), silence)])
    return measure_recording(analyze_samples(samples), PINNED_SETS).values


def compute_set_values(set_name):
    values = measure_fixed_voice()
    return {column: values[column] for column in FEATURE_SETS[set_name].list_columns() if column in values}


@pytest.mark.parametrize("set_name", PINNED_SETS)
def test_set_values_match_pinned_version(set_name):
    pin_key = f"{set_name} {FEATURE_SETS[set_name].version}"
    pinned_values = json.loads(PINS_PATH.read_text())
    assert pin_key in pinned_values, f"Pin this version with python -m {__name__}"
    message = f"The definition of {set_name!r} changed. Increase its version, so that older models are refused."
    assert compute_set_values(set_name) == pytest.approx(pinned_values[pin_key], rel=1e-3, abs=1e-4), message


def add_missing_pins():
    """Pin the versions that have no values yet. An existing pin is never replaced."""
    pinned_values = json.loads(PINS_PATH.read_text()) if PINS_PATH.exists() else {}
    for set_name in PINNED_SETS:
        values = {column: float(f"{value:.7g}") for column, value in compute_set_values(set_name).items()}
        pinned_values.setdefault(f"{set_name} {FEATURE_SETS[set_name].version}", values)
    PINS_PATH.write_text(json.dumps(pinned_values, indent=1) + "\n")


if __name__ == "__main__":
    add_missing_pins()

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.known_values import measure_feature_set
from psyvox.dsp.synthesis import Voice, synthesize_running_speech, vowel
from tests.support import NATURAL_VOICE, analyze_samples, synthesize_speech


@pytest.mark.parametrize("modal_hz", [110, 210])
@pytest.mark.parametrize(("creak_hz", "jitter"), [(30, 0.1), (42, 0.2), (55, 0.02), (55, 0.15)])
def test_creak_detection_recovers_regular_and_irregular_fraction(modal_hz, creak_hz, jitter):
    creak_samples = vowel(Voice(f0_hz=creak_hz, jitter=jitter, shimmer=0.1, open_quotient=0.3, breath=0.05), 0.5)
    samples = np.r_[vowel(Voice(f0_hz=modal_hz, breath=0.05), 1.5), creak_samples / 2]
    assert measure_feature_set(samples, "voice_quality")["creak_share"] == pytest.approx(0.25, abs=0.04)
    assert not (analyze_samples(samples).creak.values[:148] == 1).any()


def test_creak_detection_includes_long_final_segment():
    samples = np.r_[vowel(Voice(f0_hz=200, breath=0.05), 4), vowel(Voice(f0_hz=70, jitter=0.03), 2)]
    assert measure_feature_set(samples, "voice_quality")["creak_share"] == pytest.approx(1 / 3, abs=0.03)


def test_creak_detection_rejects_low_modal_voice():
    assert (
        measure_feature_set(synthesize_running_speech(replace(NATURAL_VOICE, f0_hz=80), 4), "voice_quality")[
            "creak_share"
        ]
        < 0.01
    )


def test_creak_and_speech_detection_ignore_low_frequency_transients():
    times_s = np.arange(6 * 16000) / 16000
    transients = 0.05 * np.sin(2 * np.pi * 20 * times_s) * np.sin(np.pi * 2.5 * times_s) ** 4
    clean_analysis = analyze_samples(synthesize_speech(6))
    noisy_analysis = analyze_samples(synthesize_speech(6) + transients)
    assert not (noisy_analysis.creak.values == 1).any()
    assert len(noisy_analysis.speech_frame_indices) == pytest.approx(len(clean_analysis.speech_frame_indices), rel=0.03)

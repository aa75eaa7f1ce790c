import numpy as np
import pytest
import scipy.signal

from psyvox.dsp.core.frames import detect_live_frames
from psyvox.dsp.quality.bandwidth import compute_long_term_spectrum, estimate_cutoff_hz, is_tone, limit_band
from psyvox.dsp.synthesis import VOWELS_HZ, Voice, vowel
from tests.support import resample_through_8_khz, synthesize_speech


def measure_16_bit_cutoff_hz(samples):
    quantized_samples = np.rint(samples * 2**15).astype(np.float32)
    return estimate_cutoff_hz(compute_long_term_spectrum(quantized_samples, detect_live_frames(quantized_samples)))


@pytest.mark.parametrize("vowel_name", VOWELS_HZ)
@pytest.mark.parametrize("f0_hz", [90, 330])
def test_long_term_spectrum_of_vowel_is_full_band_and_not_tonal(vowel_name, f0_hz):
    samples = vowel(Voice(f0_hz=f0_hz), 0.5, name=vowel_name)
    assert measure_16_bit_cutoff_hz(samples) > 7000
    assert not is_tone(compute_long_term_spectrum(samples, detect_live_frames(samples)))


def test_cutoff_estimate_detects_resampler_and_telephone_filter():
    assert measure_16_bit_cutoff_hz(resample_through_8_khz(synthesize_speech())) == pytest.approx(3900, abs=100)
    telephone_filter = scipy.signal.butter(8, [300, 3400], "band", fs=16000, output="sos")
    assert 3400 < measure_16_bit_cutoff_hz(scipy.signal.sosfilt(telephone_filter, synthesize_speech())) < 5000


@pytest.mark.parametrize("bandwidth_hz", [3000, 3900, 5500])
def test_limit_band_produces_requested_cutoff(bandwidth_hz):
    assert measure_16_bit_cutoff_hz(limit_band(synthesize_speech(), bandwidth_hz)) == pytest.approx(
        bandwidth_hz, rel=0.04
    )

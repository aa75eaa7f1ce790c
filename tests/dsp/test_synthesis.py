import numpy as np
import pytest
import scipy.signal

from psyvox.dsp.synthesis import VOWELS_HZ, Voice, synthesize_running_speech, vowel
from tests.support import analyze_samples


def test_vowel_is_periodic_without_perturbation():
    samples = vowel(Voice(f0_hz=125), 0.5)[2000:-2000]
    assert np.std(samples[128:] - samples[:-128]) < 1e-3 * samples.std()


@pytest.mark.parametrize("formant_scale", [1, 1.15])
def test_vowel_has_requested_formants(formant_scale):
    samples = vowel(Voice(breath=100, formant_scale=formant_scale), 20)
    frequencies_hz, power = scipy.signal.welch(samples, 16000, nperseg=512)
    peak_bins, _ = scipy.signal.find_peaks(np.log(power), prominence=0.7)
    np.testing.assert_allclose(frequencies_hz[peak_bins[:3]], formant_scale * np.array(VOWELS_HZ["a"]), atol=35)


def test_running_speech_has_pauses_and_requested_intonation():
    narrow_range_f0_hz = analyze_samples(synthesize_running_speech(Voice(f0_hz=150, intonation_st=1), 8)).pitch.values
    wide_range_f0_hz = analyze_samples(synthesize_running_speech(Voice(f0_hz=150, intonation_st=3), 8)).pitch.values
    assert 0.1 < np.isnan(narrow_range_f0_hz).mean() < 0.4
    assert np.nanmedian(narrow_range_f0_hz) == pytest.approx(150, rel=0.03)
    log_ranges = [np.ptp(np.nanpercentile(np.log(f0_hz), [20, 80])) for f0_hz in (narrow_range_f0_hz, wide_range_f0_hz)]
    assert log_ranges[1] / log_ranges[0] == pytest.approx(3, rel=0.15)

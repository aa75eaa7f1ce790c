import numpy as np
import pytest

import psyvox
from psyvox.dsp.synthesis import Voice, vowel
from tests.support import synthesize_speech, write_encoded_audio, write_wav

RNG = np.random.default_rng(0)


def extract_row(path):
    return psyvox.extract(path, features="f0", cache=False).iloc[0]


@pytest.mark.parametrize("snr_db", [10, 25, 45])
@pytest.mark.parametrize("gain", [1, 0.01])
def test_audio_levels_match_synthetic_levels(tmp_path, snr_db, gain):
    clean_samples = np.tile(np.r_[np.zeros(8000), vowel(Voice(), 1)], 4)  # an RMS of 0.05, which is -26 dB
    noise = 0.05 * 10 ** (-snr_db / 20) * RNG.standard_normal(len(clean_samples))
    noisy_samples = gain * (clean_samples + noise)
    row = extract_row(write_wav(tmp_path / "a.wav", np.r_[noisy_samples, np.zeros(32000)]))
    assert row["audio.speech_s"] == pytest.approx(4, abs=0.3)
    assert row["audio.snr_db"] == pytest.approx(snr_db, abs=1)
    assert row["audio.noise_dbfs"] == pytest.approx(-26 - snr_db + 20 * np.log10(gain), abs=1)
    assert row["audio.speech_dbfs"] == pytest.approx(-26 + 20 * np.log10(gain), abs=1)


def test_audio_columns_have_format_but_no_noise_without_pauses(tmp_path):
    row = extract_row(write_encoded_audio(tmp_path / "a.wav", vowel(Voice(), 2), "flac", "flac", 44100))
    assert np.isnan(row["audio.noise_dbfs"])
    missing_columns, _, detail = row["missing"].partition(":")
    assert missing_columns.split() == ["audio.noise_dbfs", "audio.snr_db"]
    assert ";" not in detail
    format_columns = ["audio.codec", "audio.sample_rate_hz", "audio.channels", "audio.clipped_share"]
    assert list(row[format_columns]) == ["flac", 44100, 1, 0]


@pytest.mark.parametrize("channel_gains", [[1], [0.3], [30000], [0, 1]])
def test_clipped_fraction_ignores_gain(tmp_path, channel_gains):
    clipped_samples = (15 * synthesize_speech(6)).clip(-1, 1)
    clipped_row = extract_row(write_wav(tmp_path / "a.wav", np.outer(clipped_samples, channel_gains)))
    expected_fraction = np.mean(np.abs(clipped_samples) == 1)
    assert clipped_row["audio.clipped_share"] == pytest.approx(expected_fraction, rel=0.05)
    unclipped_row = extract_row(write_wav(tmp_path / "b.wav", np.outer(synthesize_speech(6), channel_gains)))
    assert unclipped_row["audio.clipped_share"] == 0

import gc
import weakref
from unittest.mock import Mock

import numpy as np
import pytest
import soxr

import psyvox
from psyvox.dsp.core.frames import BIN_FREQUENCIES_HZ
from psyvox.dsp.pitch import viterbi
from psyvox.extraction.recording_features import measure_recording
from psyvox.features.sets import DEFAULT_SETS
from tests.support import analyze_samples, resample_through_8_khz, synthesize_speech


def test_analysis_tracks_share_time_grid():
    analysis = analyze_samples(synthesize_speech(2))
    assert (analysis.pitch.values.shape, analysis.pitch.unit) == ((201,), "Hz")
    assert (analysis.pdd.values.shape, analysis.pdd.unit) == ((201, 513), "rad")
    np.testing.assert_allclose(analysis.pdd.times_s, np.arange(201) / 100)
    assert np.isnan(analysis.pdd.values[np.isnan(analysis.pitch.values)]).all()
    with pytest.raises(ValueError, match="read-only"):
        analysis.pitch.values[0] = 1


def test_analysis_tracks_pitch_lazily_and_once(monkeypatch):
    candidate_spy = Mock(wraps=viterbi.find_pitch_candidates)
    monkeypatch.setattr(viterbi, "find_pitch_candidates", candidate_spy)
    analysis = analyze_samples(synthesize_speech())
    candidate_spy.assert_not_called()
    _ = analysis.pdd
    _ = analysis.pitch
    analysis.require_voice()
    measure_recording(analysis, DEFAULT_SETS)
    candidate_spy.assert_called_once()


@pytest.mark.parametrize("samples", [np.zeros(16000), np.full(16000, 0.3), np.ones(1), synthesize_speech()[8000:8320]])
def test_pdd_is_nan_without_voice(samples):
    assert np.isnan(analyze_samples(samples).pdd.values).all()


@pytest.mark.parametrize("sample_rate_hz", [16000, 44100])
def test_pdd_has_all_bins_at_full_bandwidth(sample_rate_hz):
    analysis = psyvox.analyze(soxr.resample(synthesize_speech(), 16000, sample_rate_hz), sample_rate=sample_rate_hz)
    assert analysis.bandwidth_hz == 8000
    assert set(np.isfinite(analysis.pdd.values).sum(axis=1)) == {0, 513}


@pytest.mark.parametrize("sample_rate_hz", [8000, 48000])
def test_pdd_is_undefined_above_telephone_band(sample_rate_hz):
    analysis = psyvox.analyze(
        soxr.resample(resample_through_8_khz(synthesize_speech()), 16000, sample_rate_hz), sample_rate=sample_rate_hz
    )
    is_defined = np.isfinite(analysis.pdd.values).any(axis=0)
    assert is_defined[BIN_FREQUENCIES_HZ < 3700].all()
    assert not is_defined[BIN_FREQUENCIES_HZ > 4000].any()


def test_analysis_is_freed_without_garbage_collection():
    measure_recording(
        analyze_samples(synthesize_speech(3)), DEFAULT_SETS
    )  # the first call compiles kernels, which creates reference cycles
    gc.disable()
    try:
        analysis = analyze_samples(synthesize_speech(3))
        measure_recording(analysis, DEFAULT_SETS)
        samples_reference = weakref.ref(analysis.samples)
        del analysis
        assert samples_reference() is None
    finally:
        gc.enable()

import numpy as np
import pytest

import psyvox
from psyvox.analysis.settings import AnalysisSettings
from psyvox.extraction import execution
from psyvox.extraction.common_bandwidth import extract_at_common_bandwidth
from psyvox.extraction.options import ExecutionOptions
from psyvox.extraction.recording_features import Measurement
from psyvox.reasons import Reason, ReasonCode
from tests.support import resample_through_8_khz, synthesize_speech, write_wav


def write_corpus(directory, signals):
    paths = [write_wav(directory / f"{index}.wav", samples) for index, samples in enumerate(signals)]
    return psyvox.read_corpus(paths)


@pytest.mark.parametrize("is_narrowband_included", [True, False])
def test_common_bandwidth_follows_included_rows_and_measures_sets_once(tmp_path, monkeypatch, is_narrowband_included):
    corpus = write_corpus(
        tmp_path, [resample_through_8_khz(synthesize_speech(4)), synthesize_speech(3), synthesize_speech(2)]
    )  # The largest is measured first.
    measurement_log = []
    measure_file = execution.measure_file

    def record_measurement(request):
        measurement = measure_file(request)
        measurement_log.append((request.path.stem, measurement.set_names))
        return measurement

    monkeypatch.setattr(execution, "measure_file", record_measurement)
    included_rows = corpus.table.index if is_narrowband_included else corpus.table.index[1:]
    execution_options = ExecutionOptions(jobs=1, cache=False)
    (measurements,) = extract_at_common_bandwidth(
        [(corpus, included_rows)], ("pdd",), AnalysisSettings(), execution_options
    )
    assert [stem for stem, set_names in measurement_log if set_names] == ["0", "1", "2"]
    assert is_narrowband_included or len(measurement_log) == 3
    bandwidth_hz = measurements.settings.bandwidth_hz
    assert bandwidth_hz == pytest.approx(3900 if is_narrowband_included else 8000, abs=100)
    expected_table = psyvox.extract(corpus, features="pdd", bandwidth_hz=bandwidth_hz, cache=False)
    np.testing.assert_array_equal(measurements.table.filter(like="pdd."), expected_table.filter(like="pdd."))


def test_common_bandwidth_measures_other_rows_if_narrowband_probe_fails(tmp_path, monkeypatch):
    corpus = write_corpus(tmp_path, [resample_through_8_khz(synthesize_speech(4)), synthesize_speech(3)])
    measure_file = execution.measure_file

    def fail_narrowband_probe(request):
        if request.path.stem == "0" and not request.set_names:
            return Measurement(Reason.from_code(ReasonCode.UNREADABLE), is_transient=True)
        return measure_file(request)

    monkeypatch.setattr(execution, "measure_file", fail_narrowband_probe)
    execution_options = ExecutionOptions(jobs=1, cache=False)
    (measurements,) = extract_at_common_bandwidth(
        [(corpus, corpus.table.index)], ("f0",), AnalysisSettings(), execution_options
    )
    assert measurements.table["f0.mean_hz"].iloc[1] > 0

import numpy as np

import psyvox
from tests.support import read_demo_rows, resample_through_8_khz, synthesize_speech, write_wav


def get_logged_codes(caplog):
    return [record.code for record in caplog.records if record.name == "psyvox" and record.code != "compiling"]


def test_extract_logs_warnings_with_codes(tmp_path, caplog):
    paths = [
        write_wav(tmp_path / "narrow.wav", resample_through_8_khz(synthesize_speech())),
        write_wav(tmp_path / "zeros.wav", np.zeros(16000)),
    ]
    psyvox.extract(paths, features="pdd")
    assert get_logged_codes(caplog) == ["not_measured", "missing_features", "band_mismatch"]
    assert "zeros.wav" in caplog.text


def test_feature_extractor_logs_nothing(tmp_path, caplog):
    psyvox.FeatureExtractor("pdd").transform(
        [write_wav(tmp_path / "narrow.wav", resample_through_8_khz(synthesize_speech()))]
    )
    assert get_logged_codes(caplog) == []


def test_study_logs_exclusions_and_notices(quick_search, demo_table, caplog):
    rows = read_demo_rows(demo_table, "control", "strong")
    rows.loc[0, "path"] = "absent.wav"
    result = psyvox.study(rows, features="f0", jobs=1)
    assert get_logged_codes(caplog) == ["rows_excluded", *(notice.code for notice in result.notices)]
    assert "absent.wav" in caplog.text

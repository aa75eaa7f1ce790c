import pandas as pd
import pytest

import psyvox
from psyvox.errors import ErrorCode


def compute_median_f0_variation(features):
    return (features["f0.std_hz"] / features["f0.mean_hz"]).median()


def test_write_demo_corpus_shifts_overlapping_classes(tmp_path):
    features = psyvox.extract(psyvox.write_demo_corpus(tmp_path, speakers=42), features="f0,pdd", jobs=1)
    assert (features["status_code"] == "ok").all()
    assert pd.crosstab([features["sex"], features["task"]], features["label"]).eq(7).all(axis=None)
    median_f0_hz = features.groupby("sex")["f0.mean_hz"].median()
    assert median_f0_hz["F"] > 1.4 * median_f0_hz["M"]
    cases = features[features["label"] == "strong"]
    controls = features[features["label"] == "control"]
    assert cases["pdd.median.high"].median() > controls["pdd.median.high"].median()
    assert cases["pdd.median.high"].min() < controls["pdd.median.high"].max()
    assert compute_median_f0_variation(cases) < compute_median_f0_variation(controls)


def test_write_demo_corpus_overwrites_only_earlier_demo(tmp_path):
    expected_content = psyvox.write_demo_corpus(tmp_path, speakers=2).read_bytes()
    assert psyvox.write_demo_corpus(output_directory=tmp_path, speakers=2).read_bytes() == expected_content
    (tmp_path / "recordings.csv").write_text("path\nmine.wav\n")
    with pytest.raises(psyvox.OutputError) as excinfo:
        psyvox.write_demo_corpus(tmp_path, speakers=2)
    assert (excinfo.value.code, excinfo.value.parameter) == (ErrorCode.OUTPUT_EXISTS, "output_directory")
    assert "mine.wav" in (tmp_path / "recordings.csv").read_text()

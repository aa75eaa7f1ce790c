import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import psyvox
from psyvox.errors import ErrorCode
from psyvox.reasons import ReasonCode
from tests.support import read_demo_rows, synthesize_speech, write_wav


def test_feature_extractor_works_in_pipeline(demo_table):
    table = read_demo_rows(demo_table, "control", "strong")
    extractor = psyvox.FeatureExtractor("f0,voice_quality", jobs=1)
    pipeline = make_pipeline(extractor, SimpleImputer(), StandardScaler(), LogisticRegression())
    folds = GroupKFold(3).split(table, groups=table["speaker"])
    assert cross_val_score(pipeline, table["path"], table["label"], cv=folds).mean() > 0.7


@pytest.mark.parametrize("make_input", [list, iter, np.array, pd.Series, pd.DataFrame, lambda paths: np.c_[paths]])
def test_transform_matches_extract_in_input_order_with_repeats(tmp_path, make_input):
    paths = [str(write_wav(tmp_path / f"{seed}.wav", synthesize_speech(seed=seed))) for seed in (0, 1)]
    extractor = pickle.loads(pickle.dumps(clone(psyvox.FeatureExtractor(["f0"]))))
    expected_table = psyvox.extract(paths, features="f0")[extractor.get_feature_names_out()]
    indices = [1, 0, 1]
    features = extractor.fit_transform(make_input([paths[index] for index in indices]))
    np.testing.assert_array_equal(features, expected_table.to_numpy()[indices])


def test_transform_preserves_dataframe_index_and_selections(tmp_path):
    input_table = pd.DataFrame(
        {"path": write_wav(tmp_path / "a.wav", synthesize_speech(4)), "start_s": [0, 2]}, ["x", "y"]
    )
    features = psyvox.FeatureExtractor("f0").set_output(transform="pandas").transform(input_table)
    assert list(features.index) == ["x", "y"]
    assert features["f0.mean_hz"].nunique() == 2


def test_transform_raises_for_unusable_recording_unless_nan_is_requested(tmp_path):
    paths = [write_wav(tmp_path / "a.wav", synthesize_speech()), write_wav(tmp_path / "b.wav", np.zeros(16000))]
    with pytest.raises(psyvox.RecordingError, match=r"b\.wav") as excinfo:
        psyvox.FeatureExtractor("f0").transform(paths)
    assert excinfo.value.code == ReasonCode.SILENT
    features = psyvox.FeatureExtractor("f0", unusable="nan").transform(paths)
    assert list(np.isnan(features).all(axis=1)) == [False, True]


@pytest.mark.parametrize("invalid_input", ["a.wav", Path("a.wav"), np.zeros((2, 3)), [1, 2]])
def test_transform_rejects_input_other_than_path_sequence(invalid_input):
    with pytest.raises(psyvox.InputError) as excinfo:
        psyvox.FeatureExtractor().transform(invalid_input)
    assert excinfo.value.code == ErrorCode.INVALID_PARAMETER
    assert excinfo.value.parameter == "X"

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import psyvox
from benchmarks.abstention import synthesize_unscorable_sounds, write_sound_table
from benchmarks.calibration import simulate_feature_table
from benchmarks.telephone import apply_telephone_filter
from psyvox.dsp.synthesis import vowel
from psyvox.errors import ErrorCode
from psyvox.reasons import ReasonCode
from psyvox.workflows.prediction import model_file
from tests.support import (
    NATURAL_VOICE,
    SHARED_DATA_DIRECTORY,
    read_demo_rows,
    requires_shared_data,
    resample_through_8_khz,
    synthesize_speech,
)
from tests.workflows.study.test_regression import simulate_rating_table

FORMAT_1_MODEL_PATH = Path(__file__).parents[2] / "data" / "format1.psyvox"


@pytest.fixture
def model(quick_search, demo_table):
    return psyvox.train(read_demo_rows(demo_table), features="f0,voice_quality", jobs=1)


@pytest.fixture(scope="module")
def held_out_table(tmp_path_factory):
    return psyvox.write_demo_corpus(tmp_path_factory.mktemp("held_out"), speakers=21, seed=7)


def test_predict_is_invariant_to_saving_and_batching(model, held_out_table, tmp_path):
    model.save(tmp_path / "model.psyvox")
    table = psyvox.predict(tmp_path / "model.psyvox", held_out_table, jobs=2)
    pd.testing.assert_frame_equal(table, psyvox.predict(model, held_out_table, jobs=1))
    assert table["score"].between(0, 1).mean() >= 0.95
    assert table.groupby("label")["score"].mean().is_monotonic_increasing
    for row in (0, 17):
        assert (
            psyvox.predict(model, held_out_table.parent / table["path"][row], cache=False)["score"][0]
            == table["score"][row]
        )


def test_predict_abstains_on_unscorable_audio(model, tmp_path):
    speech = synthesize_speech(4)
    noise = np.random.default_rng(0).standard_normal(64000)
    mismatched_sounds = {
        "8 kHz": resample_through_8_khz(speech),
        "telephone": apply_telephone_filter(speech, 8, 16000),
        "vowel": vowel(NATURAL_VOICE, 4),
        "noisy": speech + 0.6 * speech.std() * noise,
    }
    sounds = synthesize_unscorable_sounds(speech, np.random.default_rng(0))
    sounds |= {name: 0.5 * samples / abs(samples).max() for name, samples in mismatched_sounds.items()}
    table = psyvox.predict(model, write_sound_table(sounds, tmp_path), jobs=1)
    assert table["score"].isna().all()
    status_codes = table.set_index("sound")["status_code"]
    expected_codes = {
        "silence": ReasonCode.SILENT,
        "440 Hz tone": ReasonCode.UNVOICED,
        "sawtooth buzz": ReasonCode.NOT_SPEECH,
        "wavering buzz": ReasonCode.NOT_SPEECH,
        "3% clipped": ReasonCode.CLIPPED,
        "half a second": ReasonCode.TOO_SHORT,
        "8 kHz": ReasonCode.OUT_OF_DISTRIBUTION,
        "noisy": ReasonCode.OUT_OF_DISTRIBUTION,
    }
    assert {name: status_codes[name] for name in expected_codes} == expected_codes


@requires_shared_data
def test_predict_scores_most_real_recordings(quick_search):
    corpus = psyvox.read_corpus(SHARED_DATA_DIRECTORY / "librispeech")
    speaker_indices = corpus.table["speaker"].factorize()[0]
    rows = pd.DataFrame(
        {"path": corpus.resolve_audio_paths(), "speaker": speaker_indices, "label": speaker_indices // 2 % 2}
    )
    is_training = speaker_indices % 2 == 0
    model = psyvox.train(rows[is_training], jobs=1)
    assert psyvox.predict(model, rows[~is_training])["score"].notna().mean() >= 0.95


def test_model_file_omits_identifiers_and_matches_study(model, demo_table, tmp_path):
    model.save(tmp_path / "model.psyvox")
    text = (tmp_path / "model.psyvox").read_text()
    assert not any(
        identifier in text for identifier in ("synthetic_", ".wav", "recordings.csv", demo_table.parent.name)
    )
    rows = psyvox.extract(demo_table, features="f0,voice_quality").filter(model.feature_range.columns)
    assert rows.map(lambda value: repr(value) in text).mean(axis=1).max() < 0.1
    study_result = psyvox.study(read_demo_rows(demo_table), features="f0,voice_quality", portable=True, jobs=1)
    assert json.loads(text)["card"]["estimate"]["value"] == study_result.estimate.value
    assert not study_result.candidates["classifier"].str.contains("Gaussian|polynomial").any()
    assert [group["name"] for group in model.card["groups"]] == ["control", "mild or strong"]


@pytest.mark.parametrize("effect", [0, 0.8])
def test_predict_is_calibrated_on_new_speakers(quick_search, effect):
    rng = np.random.default_rng(0)
    calibration_errors = []
    for _ in range(4):
        model = psyvox.train(simulate_feature_table(rng, 40, 80, effect), columns="x*", jobs=1)
        new_rows = simulate_feature_table(rng, 400, 800, effect)
        table = psyvox.predict(model, new_rows).assign(label=new_rows["label"]).dropna(subset="score")
        assert len(table) > 0.97 * len(new_rows)
        score_ranks = table["score"].sample(frac=1, random_state=0).rank(method="first")
        quintile_means = table.groupby(pd.qcut(score_ranks, 5))[["score", "label"]].mean()
        calibration_errors.append((quintile_means["score"] - quintile_means["label"]).abs().mean())
    assert np.mean(calibration_errors) < 0.06


def test_predict_estimates_ratings_and_abstains_on_outliers(quick_search):
    model = psyvox.train(simulate_rating_table(0), columns="x*", target="bdi", scale="bdi-ii", regress=True, jobs=1)
    new_rows = simulate_rating_table(1)
    new_rows.loc[0, "x0":"x19"] = np.nan
    new_rows.loc[1, "x0":"x19"] = 50
    table = psyvox.predict(model, new_rows)
    assert (table["status_code"][:2] == ReasonCode.OUT_OF_DISTRIBUTION).all()
    assert (table["score"] - new_rows["bdi"]).abs().mean() < 4.5
    with pytest.raises(psyvox.InputError) as excinfo:
        psyvox.predict(model, new_rows.drop(columns="x3"))
    assert (excinfo.value.code, excinfo.value.column) == (ErrorCode.MISSING_COLUMN, "x3")


def test_load_model_reads_format_1(held_out_table):
    """The file was trained on the demo corpus, and must never be regenerated."""
    model = psyvox.load_model(FORMAT_1_MODEL_PATH)
    standardizer = model.feature_range.standardizer
    rows = standardizer.means + np.outer([-1, 0.3], standardizer.scales)
    assert list(model.scorer(rows)) == pytest.approx([0.8365582577, -0.3670293356], abs=1e-9)
    table = psyvox.predict(model, held_out_table)
    assert table["score"].notna().mean() >= 0.95
    assert table.groupby("label")["score"].mean().is_monotonic_increasing


@pytest.mark.parametrize(
    ("corrupt_text", "expected_code"),
    [
        (lambda text: text[:-50], ErrorCode.MALFORMED_MODEL),
        (lambda _: "cos\nsystem\n(S'true'\ntR.", ErrorCode.MALFORMED_MODEL),
        (lambda _: "[" * 100_000, ErrorCode.MALFORMED_MODEL),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), ErrorCode.UNSUPPORTED_FORMAT),
        (lambda text: text.replace('"weights":[', '"weights":[1,'), ErrorCode.MALFORMED_MODEL),
        (lambda text: text.replace('"left":[1,3', '"left":[1,1'), ErrorCode.MALFORMED_MODEL),
        (lambda text: text.replace('"intercept":', '"intercept":NaN,"was":'), ErrorCode.MALFORMED_MODEL),
        (lambda text: text + " " * 2_000_000, ErrorCode.LIMIT_EXCEEDED),
    ],
)
def test_load_model_rejects_invalid_file(corrupt_text, expected_code, tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_FILE_SIZE_BYTES", 2_000_000)
    (tmp_path / "model.psyvox").write_text(corrupt_text(FORMAT_1_MODEL_PATH.read_text()))
    with pytest.raises(psyvox.InputError, check=lambda error: error.code == expected_code):
        psyvox.load_model(tmp_path / "model.psyvox")


def test_save_rejects_other_suffix(tmp_path):
    with pytest.raises(psyvox.OutputError, check=lambda error: error.code == ErrorCode.INVALID_OUTPUT_PATH):
        psyvox.load_model(FORMAT_1_MODEL_PATH).save(tmp_path / "recordings.csv")

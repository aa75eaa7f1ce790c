import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest

import psyvox
from psyvox.dsp.synthesis import Voice, vowel
from psyvox.errors import ErrorCode
from psyvox.features import speech_encoder
from tests.support import read_demo_rows, synthesize_speech, write_wav

TINY_ENCODER = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch")
    return pytest.importorskip("transformers")


@pytest.fixture
def model_directory(tmp_path, transformers):
    """A small wav2vec 2.0 with random weights: a second architecture, which does not pad its input."""
    directory = tmp_path / "encoder"
    config = transformers.Wav2Vec2Config(
        conv_dim=[8] * 7, hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=16
    )
    transformers.set_seed(0)
    transformers.Wav2Vec2Model(config).save_pretrained(directory)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(directory)
    return directory


def is_invalid_encoder_error(error):
    return error.code is ErrorCode.INVALID_ENCODER and error.parameter == "encoder"


def write_signals(directory, signals):
    return [write_wav(directory / f"{index}.wav", samples) for index, samples in enumerate(signals)]


def extract_embeddings(paths, **options):
    return psyvox.extract(paths, features="embedding", **options).filter(like="embedding.")


def test_model_identifies_encoder_without_its_path(quick_search, demo_table, model_directory, tmp_path):
    rows = read_demo_rows(demo_table, "control", "strong")
    model = psyvox.train(rows, features="embedding", encoder=model_directory, jobs=1)
    model.save(tmp_path / "model.psyvox")
    assert tmp_path.name not in (tmp_path / "model.psyvox").read_text()
    with pytest.raises(psyvox.InputError, check=is_invalid_encoder_error):
        psyvox.predict(model, rows[:2])
    moved_directory = model_directory.rename(tmp_path / "moved")
    assert psyvox.predict(model, rows[:2], encoder=moved_directory)["score"].notna().all()
    with pytest.raises(psyvox.InputError, check=is_invalid_encoder_error):
        psyvox.predict(model, rows[:2], encoder=TINY_ENCODER)


def test_default_extraction_does_not_import_torch(tmp_path):
    path = write_wav(tmp_path / "a.wav", synthesize_speech())
    script = f"import psyvox, sys; psyvox.FeatureExtractor().transform([{str(path)!r}]); print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    module_names = process.stdout.split()
    assert "psyvox.features.speech_encoder" in module_names
    assert not {"torch", "transformers"} & set(module_names)


def test_extract_reports_missing_embedding_dependency():
    # A new process, because this one may have resolved the lazy import of torch already.
    script = (
        "import psyvox, sys; sys.modules['torch'] = None\n"
        "try: psyvox.extract('a.wav', encoder='any/model')\n"
        "except psyvox.InputError as error: print(error.code)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout.strip() == "missing_dependency"


def test_pool_hidden_states_matches_whisper_on_tiled_window(transformers):
    import torch

    samples = synthesize_speech(2)
    frame_mask = np.arange(200) >= 100
    feature_extractor = transformers.WhisperFeatureExtractor.from_pretrained(TINY_ENCODER)
    model_inputs = feature_extractor(np.tile(samples, 15), sampling_rate=16000, return_tensors="pt")
    model = transformers.WhisperModel.from_pretrained(TINY_ENCODER)
    with torch.no_grad():
        hidden_states = model.encoder(**model_inputs, output_hidden_states=True).hidden_states
    step_mask = np.arange(1500) % 100 >= 50
    expected_means = torch.stack(hidden_states)[:, 0, step_mask].mean(dim=1).numpy()
    layer_means = speech_encoder.load_encoder(TINY_ENCODER).pool_hidden_states(samples, frame_mask)
    np.testing.assert_allclose(layer_means, expected_means, atol=2e-3)


@pytest.mark.usefixtures("transformers")
def test_embedding_ignores_gain_and_keeps_failed_rows(tmp_path):
    signals = [
        synthesize_speech(),
        -0.07 * synthesize_speech(),
        synthesize_speech(seed=1),
        np.zeros(16000),
        synthesize_speech(40),
    ]
    table = psyvox.extract(write_signals(tmp_path, signals), encoder=TINY_ENCODER)
    values = table.filter(like="embedding.").to_numpy()
    assert values.shape == (5, 5 * 384)
    assert list(table["status_code"]) == ["ok", "ok", "ok", "silent", "ok"]
    assert list(np.isfinite(values).all(axis=1)) == list(table["f0.mean_hz"].notna()) == [True, True, True, False, True]
    assert np.abs(values[1] - values[0]).max() < 0.01 * np.abs(values[2] - values[0]).max()


@pytest.mark.usefixtures("transformers")
def test_embedding_is_insensitive_to_duration_and_silence(tmp_path):
    signals = [
        synthesize_speech(5),
        np.tile(synthesize_speech(5), 5),
        np.r_[synthesize_speech(5), 5e-5 * np.resize([1, -1], 320000)],
        vowel(Voice(f0_hz=200), 5),
    ]
    embeddings = extract_embeddings(write_signals(tmp_path, signals), encoder=TINY_ENCODER).to_numpy()
    repetition_distances, padding_distances, other_voice_distances = (
        np.linalg.norm((embedding - embeddings[0]).reshape(5, -1), axis=1) for embedding in embeddings[1:]
    )
    assert (np.maximum(repetition_distances, padding_distances) < 0.15 * other_voice_distances).all()


def test_embedding_is_cached_until_weights_change(tmp_path, model_directory, transformers):
    path = write_wav(tmp_path / "a.wav", synthesize_speech())
    encoder_class = speech_encoder.SpeechEncoder
    original_method = encoder_class.pool_hidden_states
    with patch.object(encoder_class, "pool_hidden_states", autospec=True, side_effect=original_method) as pooling_spy:
        original_embeddings = extract_embeddings(path, encoder=model_directory)
        assert original_embeddings.equals(extract_embeddings(path, encoder=model_directory))
    assert original_embeddings.shape == (1, 48)
    assert pooling_spy.call_count == 1
    config = transformers.AutoConfig.from_pretrained(model_directory)
    transformers.Wav2Vec2Model(config).save_pretrained(model_directory)
    assert not np.allclose(extract_embeddings(path, encoder=model_directory), original_embeddings)


def test_extract_rejects_invalid_or_incomplete_encoder(tmp_path, model_directory):
    with pytest.raises(psyvox.InputError, check=is_invalid_encoder_error):
        psyvox.extract("a.wav", encoder=tmp_path)
    config_path = model_directory / "config.json"
    config_path.write_text(config_path.read_text().replace('"num_hidden_layers": 2', '"num_hidden_layers": 3'))
    with pytest.raises(psyvox.InputError, match=r"encoder\.layers\.2\.", check=is_invalid_encoder_error):
        psyvox.extract("a.wav", encoder=model_directory)


@pytest.mark.usefixtures("quick_search")
def test_study_evaluates_each_embedding_layer(demo_table, model_directory, tmp_path):
    rows = read_demo_rows(demo_table, "control", "strong")
    result = psyvox.study(rows, positive="strong", features="f0", encoder=model_directory, jobs=1)
    assert set(result.candidates["features"]) == {"f0", *(f"embedding layer {layer}" for layer in range(3))}
    assert result.score(result.features).notna().all()
    psyvox.write_study(result, tmp_path / "study")
    assert "embedding.l02.d0000 to embedding.l02.d0015" in (tmp_path / "study/report.html").read_text()

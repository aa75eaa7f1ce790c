"""Generate benchmark inputs of fixed sizes from any speech."""

import wave
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import soxr

import psyvox
from psyvox.dsp.synthesis import Voice, synthesize_running_speech
from psyvox.errors import ErrorCode

SAMPLE_RATE_HZ = 16000
_MAX_SOURCE_COUNT = 200
_MAX_SOURCE_DURATION_S = 60


def write_wav(
    path: Path, samples: np.ndarray, sample_rate_hz: int = SAMPLE_RATE_HZ, frame_count: int | None = None
) -> Path:
    """Write ``samples``, shape (n,) or (n, channels), as 16-bit WAV, repeated up to ``frame_count`` frames."""
    pcm = np.rint(samples.reshape(len(samples), -1) * 2**15).astype("<i2")
    with wave.open(str(path), "wb") as file:
        file.setparams((pcm.shape[1], 2, sample_rate_hz, 0, "NONE", ""))
        frame_count = frame_count or len(pcm)
        for start in range(0, frame_count, len(pcm)):
            file.writeframes(pcm[: frame_count - start].tobytes())
    return path


def load_voices(directory: Path | None) -> list[np.ndarray]:
    """Return the recordings in ``directory``, or synthetic voices of 85 to 300 Hz, in ascending order of pitch."""
    if directory is None:
        voice_parameters = enumerate(zip(np.geomspace(85, 300, 40), np.linspace(0.92, 1.2, 40), strict=True))
        voice_options = {"intonation_st": 2, "jitter": 0.005, "shimmer": 0.03, "breath": 0.1}
        return [
            synthesize_running_speech(Voice(f0_hz=f0_hz, formant_scale=scale, **voice_options), 15, seed=seed)
            for seed, (f0_hz, scale) in voice_parameters
        ]
    files = psyvox.read_corpus(directory).resolve_audio_paths()
    pitch_sample_pairs = []
    for file in files[:: -(-len(files) // _MAX_SOURCE_COUNT)]:
        try:
            analysis = psyvox.analyze(file)
            analysis.require_voice()
        except psyvox.RecordingError:
            continue
        pitch_sample_pairs.append(
            (np.nanmedian(analysis.pitch.values), analysis.samples[: _MAX_SOURCE_DURATION_S * SAMPLE_RATE_HZ] / 3)
        )
    if not pitch_sample_pairs:
        raise psyvox.InputError(f"No recording in {directory} contains speech.", code=ErrorCode.INVALID_CORPUS)
    return [samples for _, samples in sorted(pitch_sample_pairs, key=lambda pair: pair[0])]


class BenchmarkInputs:
    """Input files, each written on first use. ``scale`` multiplies the size of the large ones."""

    def __init__(self, voices: list[np.ndarray], directory: Path, scale: float = 1) -> None:
        self.voices = voices
        self.directory = directory
        self.scale = scale

    @cached_property
    def clip(self) -> Path:
        return write_wav(self.directory / "clip.wav", np.resize(self.voices[len(self.voices) // 2], 3 * SAMPLE_RATE_HZ))

    @cached_property
    def low_pitch_directory(self) -> Path:
        return self.write_short_files("low", self.voices[: -(-len(self.voices) // 3)], round(500 * self.scale))

    @cached_property
    def high_pitch_directory(self) -> Path:
        return self.write_short_files("high", self.voices[2 * len(self.voices) // 3 :], round(500 * self.scale))

    @cached_property
    def interview(self) -> Path:
        """A recording that alternates between low-pitched and high-pitched voices."""
        turns = [voice for pair in zip(self.voices, reversed(self.voices), strict=True) for voice in pair]
        frame_count = round(3600 * self.scale * SAMPLE_RATE_HZ)
        return write_wav(self.directory / "interview.wav", np.concatenate(turns), frame_count=frame_count)

    def write_short_files(self, name: str, voices: list[np.ndarray], file_count: int, length_s: int = 3) -> Path:
        directory = self.directory / name
        directory.mkdir()
        samples = np.concatenate(voices)
        sample_count = length_s * SAMPLE_RATE_HZ
        for index, start_index in enumerate(np.linspace(0, len(samples), file_count, endpoint=False, dtype=int)):
            write_wav(
                directory / f"{index}.wav",
                samples.take(np.arange(start_index, start_index + sample_count), mode="wrap"),
            )
        return directory

    def write_corpus(
        self, speaker_count: int, recordings_per_speaker: int, length_s: float, *, class_count: int = 2
    ) -> Path:
        """Write a corpus with arbitrary labels. Each speaker is one of ``voices``, resampled by up to 3%."""
        name = f"{speaker_count} x {recordings_per_speaker} x {length_s} s in {class_count}"
        directory = self.directory / name
        if directory.exists():
            return directory
        directory.mkdir()
        rng = np.random.default_rng(0)
        rows = []
        for speaker, voice_index in enumerate(rng.permutation(speaker_count) * len(self.voices) // speaker_count):
            voice = soxr.resample(self.voices[voice_index], SAMPLE_RATE_HZ * rng.uniform(0.97, 1.03), SAMPLE_RATE_HZ)
            for recording_index in range(recordings_per_speaker):
                samples = np.resize(np.roll(voice, rng.integers(len(voice))), round(length_s * SAMPLE_RATE_HZ))
                path = write_wav(directory / f"{speaker}_{recording_index}.wav", samples).name
                sex = "MF"[2 * voice_index // len(self.voices)]
                task = ("reading", "interview")[recording_index % 2]
                rows.append((path, speaker, sex, task, speaker % class_count, recording_index))
        table = pd.DataFrame(rows, columns=["path", "speaker", "sex", "task", "label", "visit"])
        table.to_csv(directory / "recordings.csv", index=False)
        return directory


def simulate_correlated_features(
    speaker_count: int, feature_count: int, *, recordings_per_speaker: int = 1
) -> pd.DataFrame:
    """Simulate correlated columns ``x*``, of which a tenth are half an SD higher in the cases."""
    rng = np.random.default_rng(0)
    labels = np.arange(speaker_count) % 2
    speaker_means = rng.standard_normal((speaker_count, feature_count))
    latent_factors = rng.standard_normal((speaker_count, 5))
    speaker_means += latent_factors @ rng.random((5, feature_count))
    speaker_means[:, ::10] += 0.5 * speaker_means[:, ::10].std(axis=0) * labels[:, None]
    speaker_indices = np.repeat(np.arange(speaker_count), recordings_per_speaker)
    values = speaker_means[speaker_indices] + 0.5 * rng.standard_normal((len(speaker_indices), feature_count))
    return pd.DataFrame(values).add_prefix("x").assign(speaker=speaker_indices, label=labels[speaker_indices])

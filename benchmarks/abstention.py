"""Measure abstention: train on half of the speakers, then predict the other half and non-speech sounds.

python benchmarks/abstention.py recordings.csv [--splits 4] [--features f0]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io.wavfile
import scipy.signal
import soxr

import psyvox


def synthesize_unscorable_sounds(speech: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return 16 kHz signals that must get no score, by name. Some are derived from ``speech``."""
    times_s = np.arange(5 * 16000) / 16000
    normalized_speech = speech / np.abs(speech).max()
    noise = rng.standard_normal(len(times_s))
    envelope = 0.5 + 0.5 * np.sin(2 * np.pi * 4 * times_s)
    f0_hz = rng.uniform(85, 300)
    phase = 2 * np.pi * f0_hz * times_s
    melody_hz = np.repeat(f0_hz * 2 ** (rng.integers(0, 8, 20) / 12), len(times_s) // 20)
    vibrato_phase = 2 * np.pi * np.cumsum(f0_hz * (1 + 0.02 * np.sin(2 * np.pi * 5 * times_s))) / 16000
    sounds = {
        "silence": 0 * times_s,
        "faint hiss": 1e-4 * noise,
        "white noise": noise,
        "brown noise": scipy.signal.lfilter([1], [1, -0.99], noise),
        "pulsing noise": noise * envelope,
        "440 Hz tone": np.sin(2 * np.pi * 440 * times_s),
        "tone in noise": np.sin(phase) + 0.1 * noise,
        "two tones": np.sin(phase) + np.sin(1.5 * phase),
        "sweep": scipy.signal.chirp(times_s, 100, 5, 600),
        "mains buzz": scipy.signal.sawtooth(2 * np.pi * 50 * times_s),
        "sawtooth buzz": scipy.signal.sawtooth(phase),
        "square buzz": scipy.signal.square(phase),
        "buzz in noise": scipy.signal.sawtooth(phase) + 0.2 * noise,
        "pulsing buzz": scipy.signal.sawtooth(phase) * envelope + 0.003 * noise,
        "wavering buzz": scipy.signal.sawtooth(vibrato_phase) + 0.01 * noise,
        "pulsing, wavering buzz": scipy.signal.sawtooth(vibrato_phase) * envelope + 0.003 * noise,
        "melody": scipy.signal.sawtooth(2 * np.pi * np.cumsum(melody_hz) / 16000) * envelope + 0.003 * noise,
    }
    peak_index = int(np.abs(normalized_speech).argmax())
    clipping_level = np.quantile(np.abs(normalized_speech), 0.97)
    sounds = {name: 0.2 * samples if name != "faint hiss" else samples for name, samples in sounds.items()}
    return sounds | {
        "3% clipped": (normalized_speech / clipping_level).clip(-1, 1),
        "clipped hard": (30 * normalized_speech).clip(-1, 1),
        "clipped, then turned down": 0.3 * (10 * normalized_speech).clip(-1, 1),
        "clipped, then resampled": 0.5
        * soxr.resample((3 * normalized_speech / clipping_level).clip(-1, 1), 16000, 15800),
        "half a second": 0.5 * normalized_speech[max(peak_index - 4000, 0) :][:8000],
    }


def write_sound_table(sounds: dict[str, np.ndarray], output_directory: Path) -> pd.DataFrame:
    """Write each of ``sounds`` to a WAV file in ``output_directory``, and return a table of paths and names."""
    paths = [output_directory / f"{index}.wav" for index in range(len(sounds))]
    for path, samples in zip(paths, sounds.values(), strict=True):
        scipy.io.wavfile.write(path, 16000, np.rint(32767 * samples.clip(-1, 1)).astype(np.int16))
    return pd.DataFrame({"path": paths, "sound": list(sounds)})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--splits", type=int, default=4)
    parser.add_argument("--features")
    args = parser.parse_args()
    corpus = psyvox.read_corpus(args.corpus)
    rows = pd.DataFrame({"path": corpus.resolve_audio_paths(), "speaker": corpus.table["speaker"]})
    speaker_indices, speaker_ids = rows["speaker"].factorize()
    speech_tables = []
    unscorable_tables = []
    for seed in range(args.splits):
        rng = np.random.default_rng(seed)
        speaker_ranks = rng.permutation(len(speaker_ids))[speaker_indices]
        is_test = speaker_ranks >= max(len(speaker_ids) // 2, 10)
        model = psyvox.train(rows.assign(label=speaker_ranks % 2)[~is_test], features=args.features, seed=seed)
        speech_tables.append(psyvox.predict(model, rows[is_test]))
        with tempfile.TemporaryDirectory() as directory:
            sounds = synthesize_unscorable_sounds(psyvox.analyze(rows["path"][is_test].iloc[0]).samples, rng)
            unscorable_tables.append(psyvox.predict(model, write_sound_table(sounds, Path(directory)), cache=False))
    speech_predictions = pd.concat(speech_tables)
    unscorable_predictions = pd.concat(unscorable_tables)
    scored_fraction = speech_predictions["score"].notna().mean()
    min_scored_fraction = min(table["score"].notna().mean() for table in speech_tables)
    false_accepts = unscorable_predictions.loc[unscorable_predictions["score"].notna(), "sound"]
    print(speech_predictions["status"].str.replace(r":.*", "", regex=True).value_counts().to_string())
    print(
        f"scored {scored_fraction:.1%} of {len(speech_predictions)} ordinary recordings, "
        f"and {min_scored_fraction:.1%} in the worst split"
    )
    print(f"scored {len(false_accepts)} of {len(unscorable_predictions)} others {list(false_accepts)}")
    return 0 if scored_fraction >= 0.95 and false_accepts.empty else 1


if __name__ == "__main__":
    sys.exit(main())

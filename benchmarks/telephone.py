"""Check that a telephone channel is not reported as a class effect, when only random cases pass through it.

python benchmarks/telephone.py recordings.csv [--studies 12]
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


def apply_telephone_filter(samples: np.ndarray, order: int, sample_rate_hz: int) -> np.ndarray:
    """Resample 16 kHz ``samples`` to ``sample_rate_hz``, and apply a Butterworth band-pass of 300 to 3400 Hz."""
    sections = scipy.signal.butter(order, [300, 3400], "bandpass", fs=sample_rate_hz, output="sos")
    return scipy.signal.sosfilt(sections, soxr.resample(samples, 16000, sample_rate_hz))


def apply_mu_law(samples: np.ndarray) -> np.ndarray:
    """Quantize ``samples`` to 8 bits with G.711 mu-law companding."""
    peak = np.abs(samples).max()
    codes = np.round(127 * np.log1p(255 * np.abs(samples) / peak) / np.log(256))
    return np.sign(samples) * (256 ** (codes / 127) - 1) / 255 * peak


TELEPHONE_CHANNELS = {
    "4th order at 16 kHz": lambda samples: (apply_telephone_filter(samples, 4, 16000), 16000),
    "8th order at 16 kHz": lambda samples: (apply_telephone_filter(samples, 8, 16000), 16000),
    "2nd order at 8 kHz": lambda samples: (apply_telephone_filter(samples, 2, 8000), 8000),
    "6th order at 8 kHz, mu-law": lambda samples: (apply_mu_law(apply_telephone_filter(samples, 6, 8000)), 8000),
    "linear phase": lambda samples: (
        np.convolve(samples, scipy.signal.firwin(255, [300, 3400], pass_zero=False, fs=16000)),
        16000,
    ),
    "only resampled to 8 kHz": lambda samples: (soxr.resample(samples, 16000, 8000), 8000),
}


def run_telephone_study(
    signals: list[np.ndarray], speaker_indices: np.ndarray, channel_name: str, seed: int, **options: object
) -> dict:
    """Run a study with random labels. Every file is 16-bit WAV, so the classes differ only in bandwidth."""
    labels = np.random.default_rng(seed).permutation(speaker_indices.max() + 1)[speaker_indices] % 2
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{index}.wav") for index in range(len(signals))]
        for path, signal, label in zip(paths, signals, labels, strict=True):
            samples, sample_rate_hz = TELEPHONE_CHANNELS[channel_name](signal) if label else (signal, 16000)
            scipy.io.wavfile.write(
                path, sample_rate_hz, np.rint(samples * 2**14 / np.abs(samples).max()).astype(np.int16)
            )
        rows = pd.DataFrame({"path": paths, "speaker": speaker_indices, "label": labels})
        result = psyvox.study(rows, seed=seed, cache=False, **options)
    flagged_columns = {confound["column"] for confound in result.confounds if confound["flagged"]}
    outcomes = {"AUC": result.estimate.value, "evidence": result.evidence, "p under 0.05": result.p_value <= 0.05}
    return outcomes | {"bandwidth flagged": "audio.bandwidth_hz" in flagged_columns and "bandwidth" in result.summary}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--studies", type=int, default=12)
    args = parser.parse_args()
    corpus = psyvox.read_corpus(args.corpus)
    signals = [psyvox.analyze(file).samples for file in corpus.resolve_audio_paths()]
    speaker_indices = corpus.table["speaker"].factorize()[0]
    channel_names = np.resize(list(TELEPHONE_CHANNELS), args.studies)
    studies = pd.DataFrame(
        [
            run_telephone_study(signals, speaker_indices, channel_name, seed)
            for seed, channel_name in enumerate(channel_names)
        ],
        channel_names,
    )
    print(studies.groupby(level=0, sort=False).mean().round(3).to_string())
    print(f"mean AUC {studies['AUC'].mean():.3f} (SE {studies['AUC'].sem():.3f}), highest {studies['AUC'].max():.3f}")
    return 0 if studies["bandwidth flagged"].all() and abs(studies["AUC"].mean() - 0.5) < 0.07 else 1


if __name__ == "__main__":
    sys.exit(main())

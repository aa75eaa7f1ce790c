"""Measure the shift of each feature set under MP3, AAC and Opus, in between-speaker SDs.

python benchmarks/lossy_codecs.py CORPUS

The corpus needs a speaker column, and is best never compressed before. Each recording is encoded at 48 kHz, as
a phone would, and measured again. Two rows have no codec, and show the baseline variation of the features.
"""

import sys
import tempfile
from pathlib import Path

import av
import numpy as np
import pandas as pd
import soxr

import psyvox
from psyvox.features.sets import DEFAULT_SETS, list_set_columns

# Encoder, container, sample rate, kbit/s, and the samples of delay to add.
ENCODINGS = {
    "None: resampled": ("flac", "flac", 48000, 0, 0),
    "None: 5 ms later": ("flac", "flac", 16000, 0, 80),
    **{
        f"MP3, {bit_rate_kbps} kbit/s": ("libmp3lame", "mp3", 48000, bit_rate_kbps, 0)
        for bit_rate_kbps in (128, 64, 32)
    },
    **{f"AAC, {bit_rate_kbps} kbit/s": ("aac", "mp4", 48000, bit_rate_kbps, 0) for bit_rate_kbps in (128, 64, 32)},
    **{f"Opus, {bit_rate_kbps} kbit/s": ("libopus", "ogg", 48000, bit_rate_kbps, 0) for bit_rate_kbps in (64, 32, 16)},
}


def encode_audio(
    path: Path,
    samples: np.ndarray,
    codec: str,
    container: str,
    sample_rate_hz: int,
    bit_rate_kbps: int,
    delay_samples: int,
) -> Path:
    delayed_samples = np.pad(samples / 2, (delay_samples, 0))
    with av.open(str(path), "w", format=container) as output:
        stream = output.add_stream(codec, rate=sample_rate_hz, layout="mono")
        stream.codec_context.bit_rate = bit_rate_kbps * 1000
        frame = av.AudioFrame.from_ndarray(
            soxr.resample(delayed_samples, 16000, sample_rate_hz)[None], format="flt", layout="mono"
        )
        frame.sample_rate = sample_rate_hz
        frame.pts = 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def main(source: str) -> None:
    corpus = psyvox.read_corpus(source)
    speaker_ids = corpus.table["speaker"].to_numpy()
    columns = list_set_columns(*DEFAULT_SETS)
    original_features = psyvox.extract(corpus, cache=False)[columns]
    between_speaker_sd = original_features.groupby(speaker_ids).mean().std()
    signals = [psyvox.analyze(file).samples for file in corpus.resolve_audio_paths()]
    print("Median and largest shift of a set's features over all speakers, and the median RMS shift of a speaker.")
    print("| Form |", " | ".join(f"`{name}`" for name in DEFAULT_SETS), "| `pdd.mean.all` |")
    for name, encoding in ENCODINGS.items():
        with tempfile.TemporaryDirectory() as directory:
            paths = [
                encode_audio(Path(directory, str(index)), samples, *encoding) for index, samples in enumerate(signals)
            ]
            encoded_features = psyvox.extract(paths, cache=False)[columns]
        differences: pd.DataFrame = encoded_features - original_features
        speaker_shifts = differences.groupby(speaker_ids).mean() / between_speaker_sd
        mean_shift = speaker_shifts.mean()
        rms_shift = np.sqrt(speaker_shifts.pow(2).mean())
        cells = [
            f"{mean_shift[set_columns].abs().median():.2f} / {mean_shift[set_columns].abs().max():.2f} / "
            f"{rms_shift[set_columns].median():.2f}"
            for set_columns in map(list_set_columns, DEFAULT_SETS)
        ]
        incomplete_row_count = encoded_features.isna().any(axis=1).sum() - original_features.isna().any(axis=1).sum()
        print(
            f"| {name} |",
            " | ".join(cells),
            f"| {mean_shift['pdd.mean.all']:+.2f} |",
            f"{incomplete_row_count} lack some" if incomplete_row_count else "",
        )


if __name__ == "__main__":
    main(sys.argv[1])

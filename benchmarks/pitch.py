"""Measure F0 frame error against a laryngograph, under several degradations. Needs praat-parselmouth.

    python benchmarks/pitch.py TABLE

The table has ``path`` and ``f0_path``: a text file with the pitch every 15 ms, 0 where unvoiced.
"""

import sys

import numpy as np
import parselmouth
import scipy.signal

import psyvox


def add_noise(samples, noise, snr_db):
    return samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20)


def add_pink_noise(samples, rng):
    frequencies_hz = np.fft.rfftfreq(len(samples), 1 / 16000).clip(20)
    spectrum = np.fft.rfft(rng.standard_normal(len(samples))) / frequencies_hz**0.5
    return add_noise(samples, np.fft.irfft(spectrum, len(samples)), 5)


def add_mains_hum(samples, _):
    cycles = 60 * np.arange(len(samples)) / 16000
    hum = sum(np.sin(2 * np.pi * harmonic * cycles + harmonic * harmonic) / harmonic for harmonic in (1, 2, 3, 5))
    return add_noise(samples, hum, 20)


def apply_telephone_band(samples, _):
    return scipy.signal.sosfiltfilt(scipy.signal.butter(4, [300, 3400], "band", fs=16000, output="sos"), samples)


def add_reverberation(samples, rng):
    impulse_response = rng.standard_normal(6400) * np.logspace(0, -3, 6400)
    reverberation = scipy.signal.fftconvolve(samples, np.r_[np.zeros(48), impulse_response])[: len(samples)]
    return add_noise(samples, reverberation, 6)


DEGRADATIONS = {
    "White noise, 0 dB": lambda samples, rng: add_noise(samples, rng.standard_normal(len(samples)), 0),
    "Pink noise, 5 dB": add_pink_noise,
    "Mains hum, 20 dB": add_mains_hum,
    "Telephone band": apply_telephone_band,
    "Echo of 0.4 s, 6 dB": add_reverberation,
}


def track_pitch(samples, tracker, times_s):
    if tracker == "Praat":
        track = parselmouth.Sound(samples, 16000).to_pitch()
        return np.array([track.get_value_at_time(time_s, interpolation="NEAREST") for time_s in times_s])
    f0_hz = psyvox.analyze(samples, sample_rate=16000, pitch=tracker).pitch.values
    return f0_hz.take(np.rint(times_s * 100).astype(int), mode="clip")


def main():
    corpus = psyvox.read_corpus(sys.argv[1])
    rng = np.random.default_rng(0)
    clean_signals = [psyvox.analyze(file).samples.astype(float) for file in corpus.resolve_audio_paths()]
    reference_tracks = [np.loadtxt(corpus.root / path) for path in corpus.table["f0_path"]]
    reference_hz = np.concatenate(reference_tracks)
    print("| Recording | `viterbi` | `srh` | Praat |\n| --- | --- | --- | --- |")
    for name, degrade_signal in {"Clean": lambda samples, _: samples, **DEGRADATIONS}.items():
        degraded_signals = [degrade_signal(samples, rng) for samples in clean_signals]
        cells = []
        for tracker in ("viterbi", "srh", "Praat"):
            estimated_tracks = [
                track_pitch(samples, tracker, np.arange(len(reference_track)) * 0.015)
                for samples, reference_track in zip(degraded_signals, reference_tracks, strict=True)
            ]
            estimated_hz = np.nan_to_num(np.concatenate(estimated_tracks))
            cells.append(f"{np.mean(abs(estimated_hz - reference_hz) > 0.2 * reference_hz):.1%}")
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()

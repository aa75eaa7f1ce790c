"""Measure the error of each acoustic measure against the synthesizer's parameters.

    python benchmarks/known_values.py

The glottal truths are taken from the synthesiser's own source, by plain code that shares nothing with psyvox's.
"""

from dataclasses import replace
from importlib.util import find_spec
from itertools import product

import numpy as np
import pandas as pd
import soxr

import psyvox
from psyvox.dsp.glottal.parameters import GLOTTAL_PARAMETER_NAMES
from psyvox.dsp.synthesis import VOWELS_HZ, Voice, phrase, source, vowel
from psyvox.features.sets import FEATURE_SETS

VOICES = {
    "men": [Voice(f0_hz=93), Voice(f0_hz=127)],
    "women": [Voice(f0_hz=181, formant_scale=1.15), Voice(f0_hz=233, formant_scale=1.15)],
    "children": [Voice(f0_hz=283, formant_scale=1.25)],
}
# The mean absolute value of a standard normal variable, and the variance of
# each measure's weighted sum of independent periods.
GAUSSIAN_MEAN_ABS = np.sqrt(2 / np.pi)
PERTURBATION_VARIANCES = {
    "jitter": {"local": 2, "rap": 2 / 3, "ppq5": 4 / 5, "ddp": 6},
    "shimmer": {"local": 2, "apq3": 2 / 3, "apq5": 4 / 5, "apq11": 10 / 11, "dda": 6},
}


def measure_feature_set(samples, set_name):
    return FEATURE_SETS[set_name].measure_features(psyvox.analyze(samples, sample_rate=16000))


def filter_octave_bands(signal, start_index, stop_index):
    for scale in 2.0 ** np.arange(5):
        times = np.arange(-3 * scale, 3 * scale + 1) / scale
        wavelet = np.cos(np.pi * times) * np.exp(-(times**2) / 2)
        yield np.convolve(signal, wavelet / (wavelet @ np.cos(np.pi * times)), "same")[start_index:stop_index]


def fit_spectral_parabola(pulse):
    levels_db = 20 * np.log10(np.abs(np.fft.rfft(pulse, 16 * len(pulse))[:32]) / pulse.sum() + 1e-15)
    for bin_count in range(3, 33):
        squared_bins = np.arange(bin_count) ** 2
        coefficients = np.polyfit(squared_bins, levels_db[:bin_count], 1)
        residuals_db = np.polyval(coefficients, squared_bins) - levels_db[:bin_count]
        if bin_count > 3 and np.sum(residuals_db**2) > 0.01 * np.sum(levels_db[:bin_count] ** 2):
            break
        curvature = coefficients[0]
    return curvature


def compute_true_cycle_measures(derivative, signal, closure, period):
    """Compute the glottal measures of the cycle that ends at ``closure``. Positions are in samples at 8 kHz."""
    closure_index = round(closure)
    cycle_length = round(period)
    cycle = derivative[closure_index + int(0.15 * period) + 1 - cycle_length :][:cycle_length]
    cycle = cycle - cycle.mean()
    flow = np.cumsum(cycle)
    upsampled_flow = np.interp(np.arange(0, cycle_length, 0.01), np.arange(cycle_length), flow, period=cycle_length)
    harmonic_numbers = np.arange(1, int(3400 * period / 8000) + 1)
    times = np.arange(round(8 * period))
    windowed_basis = np.exp(2j * np.pi * np.outer(harmonic_numbers, times) / period) * np.hanning(len(times))
    levels_db = 20 * np.log10(np.abs(windowed_basis @ derivative[closure_index:][: len(times)]) / harmonic_numbers)
    search_radius = int(0.2 * period)
    second_derivative = np.diff(derivative, prepend=0)
    search_start = closure_index - search_radius
    derivative_bands = filter_octave_bands(second_derivative, search_start, closure_index + search_radius + 1)
    peak_indices = [search_start + band.argmax() for band in derivative_bands]
    half_length = cycle_length // 2
    signal_bands = filter_octave_bands(signal, closure_index - half_length, closure_index + half_length + 1)
    peaks = [np.abs(band).max() for band in signal_bands]
    return {
        "naq": np.ptp(flow) / (-cycle.min() * cycle_length),
        "qoq": np.mean(upsampled_flow > (flow.min() + flow.max()) / 2),
        "h1_h2_db": levels_db[0] - levels_db[1],
        "hrf_db": 20 * np.log10(np.sum(10 ** ((levels_db[1:] - levels_db[0]) / 20))),
        "slope_db_per_octave": np.polyfit(np.log2(harmonic_numbers), levels_db, 1)[0],
        "psp": fit_spectral_parabola(flow - flow.min()) / fit_spectral_parabola(np.ones(64)),
        "mdq": np.mean(np.abs(np.array(peak_indices) - closure)) / period,
        "peak_slope_db_per_octave": np.polyfit(-np.arange(5), 20 * np.log10(peaks), 1)[0],
    }


def compare_glottal_measures(voice, vowel_name):
    """Return (measure, true value, estimate) for each glottal measure of one steady vowel."""
    samples = vowel(voice, 0.5, name=vowel_name)
    period = 8000 / voice.f0_hz
    derivative = soxr.resample(source(replace(voice, breath=0), 0.5), 16000, 8000)
    signal = soxr.resample(samples, 16000, 8000)
    true_values = pd.DataFrame(
        compute_true_cycle_measures(derivative, signal, cycle_index * period, period) for cycle_index in range(10, 30)
    ).median()
    analysis = psyvox.analyze(samples, sample_rate=16000)
    estimates = FEATURE_SETS["glottal"].measure_features(analysis)
    closure_errors_ms = ((analysis.closures.times_s * voice.f0_hz + 0.5) % 1 - 0.5) / voice.f0_hz * 1000
    return [
        ("closure_ms", 0, np.median(closure_errors_ms)),
        *((measure, true_values[measure], estimates[f"{measure}.median"]) for measure in GLOTTAL_PARAMETER_NAMES),
    ]


def compare_perturbation_measures(voice, vowel_name, kind, relative_sd, duration_s=8):
    estimates = measure_feature_set(
        vowel(replace(voice, **{kind: relative_sd}), duration_s, name=vowel_name, seed=round(voice.f0_hz)),
        "voice_quality",
    )
    return [
        (f"{kind}_{measure}", GAUSSIAN_MEAN_ABS * relative_sd * np.sqrt(variance), estimates[f"{kind}_{measure}"])
        for measure, variance in PERTURBATION_VARIANCES[kind].items()
    ]


def compare_praat_perturbation(voice, vowel_name, kind, relative_sd):
    """Return (measure, true value, Praat's estimate) for local jitter or shimmer. Requires praat-parselmouth."""
    from parselmouth import Sound
    from parselmouth.praat import call

    sound = Sound(
        vowel(replace(voice, **{kind: relative_sd}), 8, name=vowel_name, seed=round(voice.f0_hz)).astype(float), 16000
    )
    pulses = call(sound, "To PointProcess (periodic, cc)", 70, 500)
    period_limits = (0, 0, 1e-4, 0.02, 1.3)
    objects = pulses if kind == "jitter" else [sound, pulses]
    amplitude_limits = () if kind == "jitter" else (1.6,)
    return (
        f"{kind}_local, Praat",
        GAUSSIAN_MEAN_ABS * relative_sd * np.sqrt(2),
        call(objects, f"Get {kind} (local)", *period_limits, *amplitude_limits),
    )


def compare_hnr(voice, vowel_name, snr_db):
    samples = vowel(voice, 1, name=vowel_name)
    white_noise = np.random.default_rng(0).standard_normal(len(samples))
    noisy_samples = samples + samples.std() * 10 ** (-snr_db / 20) * white_noise
    return [("hnr_db", snr_db, measure_feature_set(noisy_samples, "voice_quality")["hnr_db"])]


def compare_formants(voice, vowel_name):
    estimates = measure_feature_set(
        vowel(replace(voice, breath=0.05), 1, name=vowel_name, end_hz=1.3 * voice.f0_hz), "formants"
    )
    for formant_number, frequency_hz in enumerate(voice.formant_scale * np.array(VOWELS_HZ[vowel_name]), 1):
        yield f"f{formant_number}_hz", frequency_hz, estimates[f"f{formant_number}_hz.mean"]
        yield f"b{formant_number}_hz", 50 + 0.06 * frequency_hz, estimates[f"b{formant_number}_hz.mean"]


def compare_timing_measures(voice, syllables_per_s, seed=0):
    rng = np.random.default_rng(seed)
    phrases = [rng.uniform(0.7, 1.3, rng.integers(3, 10)) / syllables_per_s for _ in range(8)]
    pauses_s = rng.uniform(0.3, 1.2, len(phrases) - 1)
    segments = [np.zeros(8000)]
    for lengths_s, pause_s in zip(phrases, [*pauses_s, 0.5], strict=True):
        segments += [phrase(replace(voice, intonation_st=2), lengths_s, rng), np.zeros(round(pause_s * 16000))]
    samples = np.concatenate(segments)
    estimates = measure_feature_set(samples + 3e-4 * rng.standard_normal(len(samples)), "timing")
    syllable_count = sum(map(len, phrases))
    speaking_s = sum(map(sum, phrases))
    total_s = speaking_s + pauses_s.sum()
    true_values = {
        "speech_rate_per_s": syllable_count / total_s,
        "articulation_rate_per_s": syllable_count / speaking_s,
        "pauses_per_min": 60 * len(pauses_s) / total_s,
        "pause_mean_s": pauses_s.mean(),
        "pause_share": pauses_s.sum() / total_s,
    }
    return [(measure, true_value, estimates[measure]) for measure, true_value in true_values.items()]


def build_error_table(rows):
    comparisons = pd.DataFrame(rows, columns=["measure", "truth", "found"])
    return comparisons.assign(error=(comparisons["found"] - comparisons["truth"]).abs())


def generate_comparisons(voice):
    for vowel_name, open_quotient in product(VOWELS_HZ, (0.4, 0.6, 0.8)):
        yield from compare_glottal_measures(replace(voice, open_quotient=open_quotient, breath=0.03), vowel_name)
    for vowel_name, multiplier in product(VOWELS_HZ, (1, 2, 4)):
        for kind, relative_sd in {"jitter": 0.005 * multiplier, "shimmer": 0.02 * multiplier}.items():
            yield from compare_perturbation_measures(voice, vowel_name, kind, relative_sd)
            if find_spec("parselmouth"):
                yield compare_praat_perturbation(voice, vowel_name, kind, relative_sd)
        yield from compare_hnr(voice, vowel_name, 7.5 * multiplier)
    for vowel_name in VOWELS_HZ:
        yield from compare_formants(voice, vowel_name)
    for seed, syllables_per_s in enumerate((2.5, 3, 4, 5, 6, 7)):
        yield from compare_timing_measures(
            replace(voice, jitter=0.005, shimmer=0.03, breath=0.08), syllables_per_s, seed
        )


def main():
    comparisons = pd.concat(
        build_error_table(generate_comparisons(voice)).assign(voices=name)
        for name, voices in VOICES.items()
        for voice in voices
    )
    print("| Measure | True values |", " | ".join(map(str.title, VOICES)), "|\n| --- | --- | --- | --- | --- |")
    for measure, rows in comparisons.groupby("measure", sort=False):
        if measure.endswith(("_ms", "_db", "_octave", "mdq")):
            errors = rows["error"]
            template = "{:.3f}" if measure == "mdq" else "{:.2f}"
        else:
            errors = 100 * rows["error"] / rows["truth"]
            template = "{:.0f}%"
        errors_by_voice = errors.groupby(rows["voices"].to_numpy())
        cells = [
            ", ".join(map(template.format, errors_by_voice.get_group(name).quantile([0.5, 0.9]))) for name in VOICES
        ]
        min_value, max_value = (float(f"{value:.2g}") for value in rows["truth"].agg(["min", "max"]))
        print(f"| `{measure}` | {min_value:g} to {max_value:g} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()

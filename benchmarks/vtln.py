"""Validate VTLN on real speech.

python benchmarks/vtln.py scaling recordings.csv   Resample each speaker, so that their formants move by a known factor.
python benchmarks/vtln.py vowels recordings.csv    Hillenbrand's words: learn the vowels of men, and test on the others.
python benchmarks/vtln.py null recordings.csv      Table 2 with the speakers split at random.
"""

import argparse
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import psyvox
from psyvox.dsp.pitch.voicing import select_initial_voiced_frames
from psyvox.dsp.spectral.frequency_warping import WARP_TYPES
from psyvox.io.audio.loading import read_audio
from psyvox.io.selection import Selection
from psyvox.models.vtln.transformer import FACTOR_ESTIMATION_METHODS

FORMANT_SCALES = (0.92, 1.08)
MIDPOINT_RADIUS_S = 0.03


def evaluate_formant_scaling(signals: Sequence[np.ndarray]) -> pd.DataFrame:
    """Return medians over speakers of the ratio of warp factors, and of the residual fraction of cepstral shift."""
    frames_by_scale = {
        scale: [psyvox.analyze(samples, sample_rate=16000 * scale).voiced_frames() for samples in signals]
        for scale in (1, *FORMANT_SCALES)
    }

    def compute_median_distance(
        scaled_frames: Sequence[psyvox.VoicedFrames], original_frames: Sequence[psyvox.VoicedFrames]
    ) -> float:
        pairs = zip(scaled_frames, original_frames, strict=True)
        return np.median(
            [
                np.linalg.norm(scaled_voice.cepstra.mean(axis=0) - original_voice.cepstra.mean(axis=0))
                for scaled_voice, original_voice in pairs
            ]
        )

    rows = []
    for estimate in FACTOR_ESTIMATION_METHODS:
        vtln = psyvox.VTLN(estimate).fit(frames_by_scale[1])
        for scale in FORMANT_SCALES:
            row = {"estimate": estimate, "scale": scale}
            row["change"] = np.nanmedian(vtln.factors(frames_by_scale[scale]) / vtln.factors(frames_by_scale[1]))
            for warp in WARP_TYPES:
                warped_frames = (vtln.set_params(warp=warp).transform(frames_by_scale[factor]) for factor in (scale, 1))
                row[warp] = compute_median_distance(*warped_frames) / compute_median_distance(
                    frames_by_scale[scale], frames_by_scale[1]
                )
            rows.append(row)
    return pd.DataFrame(rows)


def evaluate_vowel_classification(corpus_path: str) -> tuple[float, pd.DataFrame]:
    """Return the female-to-male ratio of F3 factors, and each classifier's error rate without and with the warp."""
    corpus = psyvox.read_corpus(corpus_path)
    words = corpus.table
    frames = []
    midpoint_masks = []
    for file, word in zip(corpus.resolve_audio_paths(), words.itertuples(), strict=True):
        analysis = psyvox.analyze(file)
        frames.append(analysis.voiced_frames(speaker=word.speaker))
        distances_s = abs(
            analysis.voicing.times_s[select_initial_voiced_frames(analysis.voicing.values > 0.5)] - float(word.middle_s)
        )
        midpoint_masks.append(distances_s <= max(MIDPOINT_RADIUS_S, distances_s.min()))
    frames = np.array(frames)
    y = words["vowel"].to_numpy()
    is_man = (words["group"] == "man").to_numpy()
    vtln = psyvox.VTLN("f3").fit(frames[is_man])
    factors = pd.Series(vtln.factors(frames), words.index).groupby(words["group"]).mean()
    error_rates = {}
    for name, x in {"unwarped": frames, "warped": np.array(vtln.transform(frames))}.items():
        midpoint_cepstra = np.array(
            [word_frames.cepstra[mask].mean(axis=0) for word_frames, mask in zip(x, midpoint_masks, strict=True)]
        )
        lda = LinearDiscriminantAnalysis().fit(midpoint_cepstra[is_man], y[is_man])
        gmm = psyvox.GMMClassifier().fit(x[is_man], y[is_man])
        error_rates[name] = {
            "vowel's middle, LDA": 1 - lda.score(midpoint_cepstra[~is_man], y[~is_man]),
            "whole word, mixtures": 1 - gmm.score(x[~is_man], y[~is_man]),
        }
    return factors["woman"] / factors["man"], pd.DataFrame(error_rates).eval("fewer = 1 - warped / unwarped")


def run_null_replications(corpus_path: str, *, permutation_count: int, speaker_count: int) -> pd.DataFrame:
    """Return the accuracy of each method, and of the best, for ``permutation_count`` randomly labelled samples."""
    corpus = psyvox.read_corpus(corpus_path)
    rows = corpus.table.filter(["speaker", "sex"]).assign(path=corpus.resolve_audio_paths())
    accuracy_rows = []
    for seed in range(permutation_count):
        sampled_ids = np.random.default_rng(seed).permutation(rows["speaker"].unique())[:speaker_count]
        labels = rows["speaker"].map({speaker_id: "ab"[index % 2] for index, speaker_id in enumerate(sampled_ids)})
        result = psyvox.replicate_vtln(rows.assign(label=labels).dropna(subset="label"), seed=seed)
        best_row = result.best.iloc[0]
        summary = {
            "best": best_row["uncorrected"],
            "best, corrected": best_row["accuracy"],
            "claims evidence": best_row["evidence"],
        }
        accuracy_rows.append(result.table2.set_index("method")["accuracy"].to_dict() | summary)
    return pd.DataFrame(accuracy_rows, dtype=float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=["scaling", "vowels", "null"])
    parser.add_argument("corpus")
    parser.add_argument("--shuffles", type=int, default=100)
    parser.add_argument("--speakers", type=int, default=20, help="in each shuffle; the paper has 20 in a pair")
    args = parser.parse_args()
    if args.check == "scaling":
        corpus = psyvox.read_corpus(args.corpus)
        files_by_speaker = pd.Series(corpus.resolve_audio_paths(), corpus.table.index).groupby(corpus.table["speaker"])
        signals = [
            np.hstack([read_audio(file, Selection()).samples for file in files]) for _, files in files_by_speaker
        ]
        print(evaluate_formant_scaling(signals).round(3))
    elif args.check == "vowels":
        ratio, error_rates = evaluate_vowel_classification(args.corpus)
        print(f"women's F3 factor over men's: {ratio:.3f}\n{error_rates.round(3)}")
    else:
        print(
            run_null_replications(args.corpus, permutation_count=args.shuffles, speaker_count=args.speakers)
            .agg(["mean", "sem"])
            .T.round(3)
        )


if __name__ == "__main__":
    main()

"""Check that the AUC is at chance level on real speech whose speakers have random labels.

python benchmarks/shuffled_labels.py recordings.csv [--studies 20]
"""

import argparse

import numpy as np
import pandas as pd

import psyvox


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--studies", type=int, default=20)
    args = parser.parse_args()
    corpus = psyvox.read_corpus(args.corpus)
    rows = pd.DataFrame({"path": corpus.resolve_audio_paths(), "speaker": corpus.table["speaker"]})
    speaker_indices, speaker_ids = rows["speaker"].factorize()
    results = []
    for seed in range(args.studies):
        labels = np.random.default_rng(seed).permutation(len(speaker_ids))[speaker_indices] % 2
        results.append(psyvox.study(rows.assign(label=labels), seed=seed))
    estimates = pd.Series([result.estimate.value for result in results])
    uncorrected_auc = np.mean([result.candidates["auc"].max() for result in results])
    print(
        f"mean estimate {estimates.mean():.3f} (SE {estimates.sem():.3f}), uncorrected {uncorrected_auc:.3f}; "
        f"lower bound over 0.5 in {sum(result.evidence for result in results)} of {len(results)}"
    )


if __name__ == "__main__":
    main()

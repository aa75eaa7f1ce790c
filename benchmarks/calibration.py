"""Measure the bias and interval coverage of the corrected AUC, on simulated feature tables.

python benchmarks/calibration.py [--studies 200] [--speakers 30 60] [--only null]
"""

import argparse
import sys
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

import psyvox

FEATURE_COUNT = 20
INFORMATIVE_FEATURE_COUNT = 4
TEST_SPEAKER_COUNT = 4000


def simulate_feature_table(
    rng: np.random.Generator, case_count: int, control_count: int, effect: float
) -> pd.DataFrame:
    """Simulate two to six recordings per speaker. Cases are ``effect`` SDs higher in the informative features."""
    labels = np.repeat([1, 0], [case_count, control_count])
    speaker_means = rng.standard_normal((len(labels), FEATURE_COUNT))
    speaker_means[:, :INFORMATIVE_FEATURE_COUNT] += effect * labels[:, None]
    speaker_indices = np.repeat(np.arange(len(labels)), rng.integers(2, 7, len(labels)))
    values = speaker_means[speaker_indices] + 0.3 * rng.standard_normal((len(speaker_indices), FEATURE_COUNT))
    return pd.DataFrame(values).add_prefix("x").assign(speaker=speaker_indices, label=labels[speaker_indices])


def run_simulated_study(seed: int, *, has_effect: bool, speaker_count_range: tuple[int, int]) -> dict[str, float]:
    """Run a study of random size and balance. Return its AUC estimates and the final model's AUC on new speakers."""
    rng = np.random.default_rng([seed, has_effect])
    speaker_count = int(rng.integers(speaker_count_range[0], speaker_count_range[1] + 1))
    case_count = max(round(speaker_count * rng.uniform(0.25, 0.5)), 5)
    effect = rng.uniform(0.3, 1.0) * has_effect
    result = psyvox.study(
        simulate_feature_table(rng, case_count, speaker_count - case_count, effect), columns="x*", seed=seed, jobs=1
    )
    test_rows = simulate_feature_table(rng, TEST_SPEAKER_COUNT // 2, TEST_SPEAKER_COUNT // 2, effect)
    return {
        "value": result.estimate.value,
        "low": result.estimate.low,
        "high": result.estimate.high,
        "uncorrected": result.candidates["auc"].max(),
        "truth": roc_auc_score(test_rows["label"], result.score(test_rows)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--speakers", type=int, nargs=2, default=(30, 60), metavar=("FEWEST", "MOST"))
    parser.add_argument("--only", choices=["null", "planted"])
    args = parser.parse_args()
    is_target_met = True
    for scenario in [args.only] if args.only else ["null", "planted"]:
        run_study = partial(run_simulated_study, has_effect=scenario == "planted", speaker_count_range=args.speakers)
        studies = pd.DataFrame(Parallel(-1)(delayed(run_study)(seed) for seed in range(args.studies)))
        mean_auc = studies["value"].mean()
        evidence_rate = (studies["low"] > 0.5).mean()
        coverage = studies["truth"].between(studies["low"], studies["high"]).mean()
        print(
            f"{scenario}: mean estimate {mean_auc:.3f} (SE {studies['value'].sem():.3f}), "
            f"true {studies['truth'].mean():.3f}, "
            f"uncorrected {studies['uncorrected'].mean():.3f}; lower bound over 0.5 in {evidence_rate:.1%}; "
            f"interval holds the true AUC in {coverage:.1%}",
            flush=True,
        )
        is_target_met &= (
            coverage >= 0.9 if scenario == "planted" else abs(mean_auc - 0.5) <= 0.02 and evidence_rate <= 0.05
        )
    return 0 if is_target_met else 1


if __name__ == "__main__":
    sys.exit(main())

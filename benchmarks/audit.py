"""Measure the error rates of the confound audit and the hypothesis tests, on simulated feature tables.

python -m benchmarks.audit [--studies 200] [--only site|clean|null|rating|power]
"""

import argparse
import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

import psyvox
from benchmarks.calibration import INFORMATIVE_FEATURE_COUNT, simulate_feature_table

CONFOUNDED_SITE_AGREEMENT = 0.8


def simulate_table_with_covariates(
    rng: np.random.Generator, effect: float, *, site_agreement: float = 0.5
) -> pd.DataFrame:
    """Simulate 50 to 90 speakers with a sex, age, site and audio properties. Sex and site shift some features.

    ``site_agreement`` is the probability that a speaker's site matches their label.
    """
    speaker_count = int(rng.integers(50, 91))
    case_count = round(speaker_count * rng.uniform(0.35, 0.5))
    rows = simulate_feature_table(rng, case_count, speaker_count - case_count, effect)
    speaker_indices = rows["speaker"].to_numpy()
    is_case = np.arange(speaker_count) < case_count
    is_site_concordant = rng.random(speaker_count) < site_agreement
    is_north_site = (is_case == is_site_concordant)[speaker_indices]
    is_female = (rng.random(speaker_count) < 0.6)[speaker_indices]
    rows.loc[:, "x4":"x7"] += 1.5 * is_north_site[:, None]
    rows.loc[:, "x8":"x9"] += 2.0 * is_female[:, None]
    rows.loc[:, "x15":"x19"] = np.exp(rows.loc[:, "x15":"x19"])  # skewed, as jitter is
    return rows.assign(
        site=np.where(is_north_site, "north", "south"),
        sex=np.where(is_female, "F", "M"),
        age=rng.integers(18, 80, speaker_count)[speaker_indices],
        task=rng.choice(["reading", "interview"], len(rows)),
        **{
            "audio.channels": rng.integers(1, 3, speaker_count)[speaker_indices],
            "audio.duration_s": np.exp(rng.normal(3, 0.5, len(rows))),
            "audio.noise_dbfs": rng.normal(-60, 6, speaker_count)[speaker_indices] + rng.normal(0, 1, len(rows)),
            "audio.speech_dbfs": rng.normal(-25, 4, speaker_count)[speaker_indices] + rng.normal(0, 1, len(rows)),
        },
    )


def run_study(rows: pd.DataFrame, seed: int, **options: object) -> psyvox.StudyResult:
    return psyvox.study(rows, columns="x*", seed=seed, jobs=1, **options)


def run_site_confound_study(seed: int) -> dict[str, float]:
    """Run a study in which the features depend only on the site, and the site is correlated with the label."""
    result = run_study(
        simulate_table_with_covariates(np.random.default_rng([seed, 1]), 0, site_agreement=CONFOUNDED_SITE_AGREEMENT),
        seed,
    )
    (confound,) = (confound for confound in result.pairs[0].evaluation.audit.confounds if confound.column == "site")
    adjusted_auc = confound.adjusted_estimate
    return {
        "site flagged": confound.is_flagged and "site" in result.summary,
        "AUC": result.estimate.value,
        "site-adjusted AUC": adjusted_auc.value if adjusted_auc else np.nan,
        "adjusted AUC CI covers 0.5": adjusted_auc.low <= 0.5 <= adjusted_auc.high if adjusted_auc else np.nan,
    }


def run_unconfounded_study(seed: int) -> dict[str, float]:
    """Run a study with a true effect and no confound. The true metrics are the final model's on new speakers."""
    rng = np.random.default_rng([seed, 2])
    effect = rng.uniform(0.5, 1.2)
    rows = simulate_table_with_covariates(rng, effect)
    result = run_study(rows, seed)
    (pair,) = result.pairs
    prevalence = rows.groupby("speaker")["label"].first().mean()
    test_rows = pd.concat([simulate_table_with_covariates(rng, effect) for _ in range(30)], ignore_index=True)
    y = test_rows["label"].to_numpy(bool)
    scores = result.score(test_rows).to_numpy()
    is_predicted_case = scores > pair.search_result.threshold
    probabilities = pair.search_result.calibration(scores[None])[0]
    weights = np.where(y, prevalence / y.mean(), (1 - prevalence) / (1 - y.mean()))
    true_metrics = {
        "sensitivity": is_predicted_case[y].mean(),
        "specificity": 1 - is_predicted_case[~y].mean(),
        "ppv": np.average(y, weights=weights * is_predicted_case + 1e-12),
        "brier": np.average((probabilities - y) ** 2, weights=weights),
    }
    metrics = pair.evaluation.metrics
    significant_features = pair.feature_effects.loc[pair.feature_effects["differs"], "feature"]
    false_discovery_count = (significant_features.str[1:].astype(int) >= INFORMATIVE_FEATURE_COUNT).sum()
    covariance = np.cov(probabilities, y, aweights=weights)
    return {
        "any flag": any(confound["flagged"] for confound in result.confounds),
        "false discovery proportion": false_discovery_count / max(len(significant_features), 1),
        "p under 0.05": result.p_value <= 0.05,
        **{
            f"{name} CI coverage": metrics[name].low <= true_value <= metrics[name].high
            for name, true_value in true_metrics.items()
        },
        "final model's calibration slope": covariance[0, 1] / covariance[0, 0] if covariance[0, 0] > 0.005 else np.nan,
    }


def run_null_study(seed: int) -> dict[str, float]:
    """Run a study in which every column is independent of the label."""
    return _collect_false_positives(
        run_study(simulate_table_with_covariates(np.random.default_rng([seed, 3]), 0), seed)
    )


def run_null_regression_study(seed: int) -> dict[str, float]:
    """Run a regression on a skewed score that varies within speakers and is independent of the features."""
    rng = np.random.default_rng([seed, 4])
    rows = simulate_table_with_covariates(rng, 0)
    rows["bdi"] = (rng.gamma(2, 6, 100)[rows["speaker"]] + rng.normal(0, 3, len(rows))).round().clip(0, 63)
    result = run_study(rows, seed, target="bdi", regress=True)
    metrics = result.pairs[0].evaluation.metrics
    rmse_ratio = metrics["rmse"].value / metrics["rmse_of_mean"].value
    return _collect_false_positives(result) | {
        "RMSE over the mean's": rmse_ratio,
        "correlation": metrics["correlation"].value,
    }


def run_power_study(seed: int) -> dict[str, float]:
    """Run a study, and record its evidence if the true AUC is within 0.025 of the minimum detectable AUC."""
    rng = np.random.default_rng([seed, 5])
    effect = rng.uniform(0.5, 0.7)
    result = run_study(simulate_feature_table(rng, 30, 50, effect), seed)
    test_rows = simulate_feature_table(rng, 1500, 1500, effect)
    true_auc = roc_auc_score(test_rows["label"], result.score(test_rows))
    is_near_detectable = abs(true_auc - result.pairs[0].evaluation.detectable_effect) < 0.025
    return {
        "near minimum detectable AUC": is_near_detectable,
        "power": result.evidence if is_near_detectable else np.nan,
    }


def _collect_false_positives(result: psyvox.StudyResult) -> dict[str, float]:
    return {
        "any flag": any(confound["flagged"] for confound in result.confounds),
        "p under 0.05": result.p_value <= 0.05,
        "p under 0.2": result.p_value <= 0.2,
        "any feature differs": result.effects["differs"].any(),
        "features with p under 0.05": (result.effects["p"] <= 0.05).mean(),
        "evidence": result.evidence,
    }


def main() -> int:
    scenarios = {
        "site": run_site_confound_study,
        "clean": run_unconfounded_study,
        "null": run_null_study,
        "rating": run_null_regression_study,
        "power": run_power_study,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--only", choices=scenarios)
    args = parser.parse_args()
    is_target_met = True
    max_false_positive_rate = 0.05 + 2 * np.sqrt(0.05 * 0.95 / args.studies)
    for name in [args.only] if args.only else scenarios:
        outcomes = Parallel(-1)(delayed(scenarios[name])(seed) for seed in range(args.studies))
        means = pd.DataFrame(outcomes, dtype=float).mean()
        print(f"{name}: {'; '.join(f'{metric} {value:.3f}' for metric, value in means.items())}", flush=True)
        is_target_met &= means.get("site flagged", 1) >= 0.95 and means.get("any flag", 0) <= 0.1
        is_target_met &= (
            name not in ("null", "rating")
            or max(means["p under 0.05"], means["any feature differs"]) <= max_false_positive_rate
        )
    return 0 if is_target_met else 1


if __name__ == "__main__":
    sys.exit(main())

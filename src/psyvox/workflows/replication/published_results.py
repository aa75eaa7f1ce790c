"""The results that the papers report. They come from the papers' own corpora, and psyvox has not reproduced them."""

from typing import Any

from psyvox.workflows.replication.pdd_auc_table import COLUMNS_BY_FEATURE_GROUP

# The mean and SD of the warp factor, by (method, sex dependence) and sex.
_VTLN_FACTORS = {
    ("likelihood", "sex-independent"): {"F": (1.04, 0.02), "M": (1.05, 0.02)},
    ("F3", "sex-independent"): {"F": (1.00, 0.04), "M": (1.02, 0.04)},
    ("slope", "sex-independent"): {"F": (0.99, 0.06), "M": (1.02, 0.05)},
    ("likelihood", "sex-dependent"): {"F": (1.06, 0.02), "M": (1.04, 0.02)},
    ("F3", "sex-dependent"): {"F": (1.01, 0.05), "M": (1.00, 0.05)},
    ("slope", "sex-dependent"): {"F": (1.00, 0.07), "M": (1.00, 0.05)},
}
_VTLN_CLASS_PAIRS = ("control vs depressed", "control vs suicidal", "depressed vs suicidal")
# The accuracy of each method, in the order of `_VTLN_CLASS_PAIRS`.
_VTLN_ACCURACIES = {
    "no warp": (0.85, 0.80, 0.75),
    "likelihood, linear, sex-independent": (0.80, 0.85, 0.80),
    "likelihood, nonlinear, sex-independent": (0.85, 0.85, 0.85),
    "F3, linear, sex-independent": (0.85, 0.80, 0.80),
    "F3, nonlinear, sex-independent": (0.80, 0.85, 0.85),
    "slope, linear, sex-independent": (0.85, 0.75, 0.85),
    "F3+F4, linear, sex-independent": (0.75, 0.80, 0.80),
    "likelihood, linear, sex-dependent": (0.80, 0.85, 0.75),
    "likelihood, nonlinear, sex-dependent": (0.80, 0.80, 0.80),
    "F3, linear, sex-dependent": (0.80, 0.85, 0.80),
    "F3, nonlinear, sex-dependent": (0.80, 0.85, 0.85),
    "slope, linear, sex-dependent": (0.90, 0.80, 0.85),
}
VTLN_RESULTS: dict[str, Any] = {
    "corpus": "the paper's own recordings of 30 control, depressed and suicidal speakers",
    "table1": [
        {"method": method, "dependence": dependence, "sex": sex, "mean": mean, "sd": sd}
        for (method, dependence), statistics_by_sex in _VTLN_FACTORS.items()
        for sex, (mean, sd) in statistics_by_sex.items()
    ],
    "table2": [
        {"method": method, "pair": pair, "accuracy": accuracy}
        for method, accuracies in _VTLN_ACCURACIES.items()
        for pair, accuracy in zip(_VTLN_CLASS_PAIRS, accuracies, strict=True)
    ],
}

# The AUC and its confidence limits by (task, speaker group), in the order of `COLUMNS_BY_FEATURE_GROUP`.
_PDD_AUCS = {
    ("Northwind (read)", "everyone"): ((0.68, 0.53, 0.82), (0.67, 0.52, 0.80), (0.75, 0.60, 0.86)),
    ("Northwind (read)", "men"): ((0.77, 0.57, 0.90), (0.76, 0.54, 0.89), (0.78, 0.62, 0.90)),
    ("Northwind (read)", "women"): ((0.75, 0.57, 0.85), (0.75, 0.59, 0.85), (0.76, 0.60, 0.90)),
    ("Freeform (spontaneous)", "everyone"): ((0.71, 0.57, 0.84), (0.71, 0.57, 0.83), (0.63, 0.44, 0.73)),
    ("Freeform (spontaneous)", "men"): ((0.72, 0.48, 0.88), (0.72, 0.48, 0.87), (0.75, 0.51, 0.90)),
    ("Freeform (spontaneous)", "women"): ((0.74, 0.48, 0.84), (0.74, 0.50, 0.84), (0.76, 0.52, 0.85)),
    ("all tasks", "everyone"): ((0.67, 0.57, 0.73), (0.66, 0.56, 0.72), (0.66, 0.56, 0.73)),
    ("all tasks", "men"): ((0.87, 0.77, 0.94), (0.87, 0.77, 0.94), (0.88, 0.78, 0.95)),
    ("all tasks", "women"): ((0.79, 0.75, 0.84), (0.79, 0.75, 0.84), (0.76, 0.67, 0.83)),
}
PDD_RESULTS: dict[str, Any] = {
    "corpus": "AVEC 2014, 200 recordings split at a BDI-II score of 14",
    "table1": [
        {"features": feature_group, "task": task, "speakers": speaker_group, "auc": auc, "low": low, "high": high}
        for (task, speaker_group), estimates in _PDD_AUCS.items()
        for feature_group, (auc, low, high) in zip(COLUMNS_BY_FEATURE_GROUP, estimates, strict=True)
    ],
    "anova": [
        {"speakers": "women", "measure": "SD of f0, in read speech", "F": 5.56, "df1": 1, "df2": 29, "eta2": 0.10},
        {"speakers": "women", "measure": "median and mean PDD", "F": 4.85, "df1": 1, "df2": 29, "eta2": 0.07},
    ],
}

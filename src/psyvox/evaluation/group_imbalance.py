"""Detect covariates that differ between the classes, for the jobs that have no confound audit."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from psyvox.cohort.covariate_specs import CovariateRole
from psyvox.cohort.covariates import Covariate, read_covariates, select_covariate_columns
from psyvox.cohort.inclusion import Cohort
from psyvox.evaluation.confound_audit import FAMILY_WISE_ERROR_RATE, compute_covariate_associations
from psyvox.model_selection.permutation_tests import PermutedOutcomes
from psyvox.notices import Notice, NoticeCode
from psyvox.stats.auc import compute_auc
from psyvox.stats.outcome import compute_speaker_weights
from psyvox.utils.typing import BoolArray, IntArray

_CHANCE_AUC = 0.5
_MIN_REPORTED_AUC = 0.6
_MIN_ROWS_PER_LEVEL = 4
_MIN_OBSERVED_FRACTION = 0.5


def collect_imbalance_notices(
    cohort: Cohort, table: pd.DataFrame, pause_features: pd.DataFrame | None, confound_columns: Iterable[str] = ()
) -> list[Notice]:
    """Return a notice for each covariate that an audit would flag, and for imbalanced sexes, tasks or codecs.

    Parameters
    ----------
    cohort : Cohort
        Included rows, with their speakers and classes.
    table : pandas.DataFrame
        Table that holds the covariate columns.
    pause_features : pandas.DataFrame or None
        Features of the pauses in each recording, if they were measured.
    confound_columns : iterable of str
        Columns to test in addition to the default covariates.

    Returns
    -------
    list of Notice
        At most one per covariate.
    """
    confound_columns = list(confound_columns)
    table = select_covariate_columns(table, cohort.corpus.missing_values, confound_columns)
    covariates = read_covariates(
        table,
        cohort.speakers,
        target_column=cohort.target.column,
        confound_columns=confound_columns,
        pause_features=pause_features,
    )
    class_pairs = list(combinations(cohort.get_rows_by_group().values(), 2))
    sorted_rows = cohort.sort_included_rows(cohort.speakers)
    flagged_columns = set()
    max_aucs = {
        covariate.column: _CHANCE_AUC for covariate in covariates if CovariateRole.BALANCE_CHECK in covariate.roles
    }
    for control_rows, case_rows in class_pairs:
        pair_rows = sorted_rows[sorted_rows.isin(control_rows.union(case_rows))]
        y = pair_rows.isin(case_rows)
        speakers = cohort.speakers[pair_rows].factorize()[0]
        pair_covariates = [covariate.select_rows(pair_rows) for covariate in covariates]
        permutations = PermutedOutcomes.from_outcome(y, speakers, np.random.default_rng(0))
        associations = compute_covariate_associations(pair_covariates, permutations, comparison_count=len(class_pairs))
        flagged_columns |= {
            column for column, (_, p_value) in associations.items() if p_value <= FAMILY_WISE_ERROR_RATE
        }
        for covariate in pair_covariates:
            if covariate.column in max_aucs:
                auc = _compute_covariate_only_auc(covariate, y, speakers)
                max_aucs[covariate.column] = max(max_aucs[covariate.column], auc)

    auc_qualifier = "up to " if len(class_pairs) > 1 else ""
    notices = []
    for covariate in covariates:
        max_auc = max_aucs.get(covariate.column, _CHANCE_AUC)
        if max_auc >= _MIN_REPORTED_AUC:
            detail = f"the covariate-only AUC is {auc_qualifier}{max_auc:.2f}"
        elif covariate.column in flagged_columns:
            detail = "the association is statistically significant"
        else:
            continue
        message = (
            f"The groups differ in {covariate.name}: {detail}. The features may encode this covariate, so it could "
            "confound a result over all speakers."
        )
        notices.append(Notice(NoticeCode.GROUP_IMBALANCE, message))
    return notices


def _compute_covariate_only_auc(covariate: Covariate, y: BoolArray, speakers: IntArray) -> float:
    """Return the AUC of scoring each row by the fraction of cases in its level of a categorical ``covariate``.

    Return 0.5 if most rows have no level, there are too few rows per level, or only one class has values.
    """
    level_codes, level_names = covariate.encode_levels()
    is_observed = covariate.observed_mask.to_numpy()
    observed_y = y[is_observed]
    min_row_count = max(_MIN_OBSERVED_FRACTION * len(y), _MIN_ROWS_PER_LEVEL * len(level_names))
    if len(observed_y) < min_row_count or len(set(observed_y)) < 2:
        return _CHANCE_AUC
    observed_speakers = speakers[is_observed]
    weights = compute_speaker_weights(observed_speakers)
    bin_indices = level_codes[is_observed] + 1
    case_fractions = np.bincount(bin_indices, weights * observed_y) / np.bincount(bin_indices, weights).clip(1e-12)
    return compute_auc(case_fractions[bin_indices].round(12), observed_y, observed_speakers)

"""Combine feature sets into the groups that a model search compares."""

from dataclasses import dataclass

from psyvox.extraction.voiced_frames import FRAME_SETS
from psyvox.features.sets import FEATURE_SETS

FRAME_GROUP = f"{' and '.join(FRAME_SETS)} by frame"
"""Name of the group that is the input of the Gaussian mixtures. It has no columns."""
ALL_SETS_GROUP = "all sets"
"""Name of the group that concatenates the sets."""
ENSEMBLE_GROUP = "average of models"
"""Group name of the candidates that average one model per set with a forest on `ALL_SETS_GROUP`."""

_MAX_COMPACT_COLUMN_COUNT = 100


@dataclass(frozen=True)
class FeatureGroups:
    """The feature groups of a model search.

    Attributes
    ----------
    columns : dict of str to list of str
        Columns of each group. The group of all sets is first, because a tie goes to the lower index.
    ensemble_group_names : list of str
        Sets whose models' scores are also averaged with those of a forest on all sets. Empty with only one set.
    penalized_group_names : list of str
        Groups that are selected only if they outperform the unpenalized groups by more than the selection bias.
    """

    columns: dict[str, list[str]]
    ensemble_group_names: list[str]
    penalized_group_names: list[str]

    @property
    def has_frame_sets(self) -> bool:
        """Whether all sets whose frames are the input of the Gaussian mixtures are among the groups."""
        return all(set_name in self.columns for set_name in FRAME_SETS)


def build_feature_groups(set_columns: dict[str, list[str]]) -> FeatureGroups:
    """Build one group of all sets, one of the compact sets, and one for each set.

    The smaller groups keep many weak features from masking a few strong ones. A set that defines ``split_columns`` is
    searched only as the groups that ``split_columns`` returns.

    Parameters
    ----------
    set_columns : dict of str to list of str
        Usable columns of each feature set.

    Returns
    -------
    FeatureGroups
    """
    set_groups: dict[str, list[str]] = {}
    split_groups: dict[str, list[str]] = {}
    for set_name, columns in set_columns.items():
        split_columns = FEATURE_SETS[set_name].split_columns if set_name in FEATURE_SETS else None
        if split_columns:
            split_groups |= split_columns(columns)
        elif columns:
            set_groups[set_name] = columns
    if len(set_groups) < 2:
        return FeatureGroups(set_groups | split_groups, ensemble_group_names=[], penalized_group_names=[])

    large_set_names = [name for name, columns in set_groups.items() if len(columns) > _MAX_COMPACT_COLUMN_COUNT]
    compact_set_names = [name for name in set_groups if name not in large_set_names]
    penalized_groups = {}
    if large_set_names and len(compact_set_names) > 1:
        compact_group_name = f"all but {' and '.join(large_set_names)}"
        penalized_groups[compact_group_name] = [column for name in compact_set_names for column in set_groups[name]]
    penalized_groups |= set_groups
    all_columns = [column for columns in set_groups.values() for column in columns]
    return FeatureGroups(
        {ALL_SETS_GROUP: all_columns} | penalized_groups | split_groups,
        ensemble_group_names=list(set_groups),
        penalized_group_names=[*penalized_groups, FRAME_GROUP],
    )

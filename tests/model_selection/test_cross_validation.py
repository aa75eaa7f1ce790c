import numpy as np
import pytest

from psyvox.model_selection.cross_validation import assign_speaker_folds


@pytest.mark.parametrize("seed", range(25))
def test_speaker_folds_are_speaker_disjoint_and_stratified(seed):
    rng = np.random.default_rng(seed)
    speaker_count = rng.integers(12, 40)
    speakers = rng.permutation(np.repeat(np.arange(speaker_count), rng.integers(1, 9, speaker_count)))
    is_flipped = rng.random(len(speakers)) < rng.choice([0, 0.2])
    y = (speakers % 2 == 0) ^ is_flipped
    folds_by_repeat = assign_speaker_folds(y, speakers, fold_count=5, repeat_count=6, rng=rng)
    assert len({tuple(folds) for folds in folds_by_repeat}) == 6
    for folds in folds_by_repeat:
        assert len(set(zip(speakers, folds, strict=True))) == speaker_count
        for class_mask in (y, ~y):
            fold_sizes = [len(set(speakers[class_mask & (folds == fold)])) for fold in range(5)]
            assert np.ptp(fold_sizes) <= 1

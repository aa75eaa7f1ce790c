"""Compile the kernels of the model search in the background, during feature extraction."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np

from psyvox.model_selection.cross_validation import FOLD_COUNT
from psyvox.model_selection.outcomes import BinaryOutcome
from psyvox.model_selection.search import search_models
from psyvox.parallel.supervised_pool import run_in_background
from psyvox.parallel.workers import count_workers
from psyvox.utils.jit import compile_before_workers, is_compilation_needed

_COMPILATION_KEY = "model search"
_TIMEOUT_S = 60
_SPEAKER_COUNT = 4 * FOLD_COUNT
_FEATURE_COUNT = 2


def precompile_in_background(jobs: int | None) -> AbstractContextManager[None]:
    """Return a context in which a background process compiles the kernels of the models and statistics.

    Parameters
    ----------
    jobs : int or None
        Number of worker processes that the job may use.

    Returns
    -------
    context manager
        It does nothing if only one worker is allowed, or if the kernels are already cached.
    """
    if count_workers(jobs, 2) == 1 or not is_compilation_needed(_COMPILATION_KEY):
        return nullcontext()
    compile_kernels = partial(compile_before_workers, _COMPILATION_KEY, _run_warmup_search)
    return run_in_background(compile_kernels, timeout_s=_TIMEOUT_S)


def _run_warmup_search() -> None:
    speakers = np.arange(_SPEAKER_COUNT)
    x = np.random.default_rng(0).random((_SPEAKER_COUNT, _FEATURE_COUNT))
    search_models({"noise": x}, BinaryOutcome(speakers % 2 == 0), speakers, seed=0, jobs=1)

"""The options of every job that measures recordings, and how a job's function exposes them as keywords."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Concatenate, Self

from psyvox.errors import ErrorCode, InputError
from psyvox.parallel.workers import count_workers
from psyvox.utils.progress import ProgressCallback, ProgressEvent, ProgressListener, ProgressTracker


@dataclass(frozen=True, kw_only=True)
class ExecutionOptions:
    """The options that control how a job is executed. None changes a result. `psyvox.extract` documents each."""

    jobs: int | None = None
    cache: bool = True
    scheduler: Any = None
    timeout_s: float | None = None
    progress: ProgressCallback | None = None
    on_progress: ProgressListener | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None:
            count_workers(self.jobs, 1)  # Raises for an invalid number.
        if self.timeout_s is not None and not 0 < self.timeout_s < math.inf:
            raise InputError(
                f"`timeout_s` must be a positive, finite number of seconds per recording; got {self.timeout_s}.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="timeout_s",
            )

    @functools.cached_property
    def tracker(self) -> ProgressTracker:
        """The tracker that reports to ``progress`` and ``on_progress``, or ``progress`` itself if that is one."""
        if isinstance(self.progress, ProgressTracker):
            return self.progress
        return ProgressTracker([self._notify_callbacks])

    def select_progress_range(self, start: float, end: float) -> Self:
        """Return the options for a part of the job, which runs from ``start`` to ``end`` on a scale of 0 to 1."""
        return replace(self, progress=self.tracker.select_range(start, end))

    def _notify_callbacks(self, event: ProgressEvent) -> None:
        if self.progress:
            self.progress(event.stage, event.completed_count, event.total_count)
        if self.on_progress:
            self.on_progress(event)


def define_job[Options: ExecutionOptions, **Keywords, Source, Result](
    options_type: Callable[Keywords, Options],
) -> Callable[[Callable[[Source, Options], Result]], Callable[Concatenate[Source, Keywords], Result]]:
    """Turn a function of ``(corpus, options)`` into one that takes each field of ``options_type`` as a keyword.

    The keywords appear in its signature, so `help` and type checkers show them. When the function returns, the job's
    progress is reported as complete.

    Parameters
    ----------
    options_type : type
        A keyword-only dataclass derived from `ExecutionOptions`.

    Returns
    -------
    callable
        The decorator.
    """
    return functools.partial(_expose_options, options_type)


def define_model_job[Options: ExecutionOptions, **Keywords, Model, Source, Result](
    options_type: Callable[Keywords, Options],
) -> Callable[[Callable[[Model, Source, Options], Result]], Callable[Concatenate[Model, Source, Keywords], Result]]:
    """Return the decorator of `define_job` for a function of ``(model, corpus, options)``."""
    return functools.partial(_expose_options, options_type)


def _expose_options(options_type: Callable[..., ExecutionOptions], function: Callable[..., Any]) -> Any:
    function_signature = inspect.signature(function)
    *source_parameters, _ = function_signature.parameters.values()
    option_parameters = inspect.signature(options_type).parameters.values()
    public_signature = function_signature.replace(parameters=[*source_parameters, *option_parameters])

    @functools.wraps(function)
    def run_job(*arguments: Any, **keywords: Any) -> Any:
        bound_arguments = public_signature.bind(*arguments, **keywords)
        options = options_type(**bound_arguments.kwargs)
        result = function(*bound_arguments.args, options)
        options.tracker.finish()
        return result

    vars(run_job)["__signature__"] = public_signature
    return run_job

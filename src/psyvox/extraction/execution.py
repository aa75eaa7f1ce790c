"""Execute measurement requests: from the cache, in this process, in worker processes or on a cluster."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import SAMPLE_RATE_HZ
from psyvox.extraction.cache import MeasurementCache
from psyvox.extraction.options import ExecutionOptions
from psyvox.extraction.recording_features import Measurement, MeasurementRequest, measure_file, measure_recording
from psyvox.features.base import Requirement
from psyvox.features.sets import select_requiring_sets
from psyvox.io.audio.loading import prepare_audio_array
from psyvox.io.selection import Selection
from psyvox.parallel.workers import WorkerFailure, count_workers
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.jit import compile_before_workers
lazy from psyvox.parallel.dask_backend import connect_to_scheduler, run_on_cluster
lazy from psyvox.parallel.supervised_pool import run_in_pool

# Starting workers takes about as long as measuring this much compressed speech.
_MIN_PARALLEL_BYTES = 2_000_000
# The default timeout is ten times what the most compressed speech needs, plus time for start-up and compilation.
_MIN_TIMEOUT_S = 60
_MIN_THROUGHPUT_BYTES_PER_S = 20_000
_MAX_TIMEOUT_S = 3600
_CACHE_LOOKUP_FRACTION = 0.03
_MEASUREMENT_STAGE = "Measuring"
_WARMUP_DURATION_S = 3
_WARMUP_PERIOD_SAMPLES = 100


def measure_requests(
    requests: Mapping[int, MeasurementRequest], execution_options: ExecutionOptions, *, frame_sets: tuple[str, ...]
) -> Generator[tuple[int, Measurement]]:
    """Yield the measurement of each request, in any order.

    Each is cached on completion, so an interrupted run loses only the recordings in progress.

    Parameters
    ----------
    requests : mapping of int to MeasurementRequest
        The requests, by row index. All have the same settings.
    execution_options : ExecutionOptions
    frame_sets : tuple of str
        The sets whose frames are returned.

    Yields
    ------
    row_index : int
    measurement : Measurement
    """
    file_sizes = _get_file_sizes(request.path for request in requests.values())
    lookup_tracker = execution_options.tracker.select_range(0, _CACHE_LOOKUP_FRACTION)
    measurement_options = execution_options.select_progress_range(_CACHE_LOOKUP_FRACTION, 1)
    cacheable_sizes = file_sizes if execution_options.cache else {}
    with closing(MeasurementCache(cacheable_sizes, lookup_tracker)) as measurement_cache:
        yield from _measure_with_cache(requests, file_sizes, measurement_cache, measurement_options, frame_sets)


def _measure_with_cache(
    requests: Mapping[int, MeasurementRequest],
    file_sizes: dict[Path, int],
    measurement_cache: MeasurementCache,
    execution_options: ExecutionOptions,
    frame_sets: tuple[str, ...],
) -> Generator[tuple[int, Measurement]]:
    """Yield the cache hits, then measure, cache and yield the missing sets."""
    tasks: list[tuple[int, MeasurementRequest]] = []
    partial_measurements: dict[int, Measurement] = {}
    for row_index, request in requests.items():
        if request.path not in file_sizes:
            yield row_index, measure_file(request)  # Fails at once, with the reason why the file is inaccessible.
            continue
        cached_measurement = measurement_cache.read_measurement(request, include_frames=bool(frame_sets))
        if cached_measurement is None:
            tasks.append((row_index, request))
        elif request.skip_if_narrow and cached_measurement.is_narrower_than(request.settings.band):
            yield row_index, cached_measurement.select_sets((), frame_sets=())
        elif missing_sets := cached_measurement.find_missing_sets(request.set_names):
            partial_measurements[row_index] = cached_measurement.select_sets(request.set_names, frame_sets=frame_sets)
            tasks.append((row_index, replace(request, set_names=missing_sets)))
        else:
            yield row_index, cached_measurement.select_sets(request.set_names, frame_sets=frame_sets)
    if not tasks:
        return

    # Largest first: a long recording at the end would leave the other workers idle.
    tasks.sort(key=lambda task: -file_sizes[task[1].path])
    pending_requests = [request for _, request in tasks]
    # The cache stores the frames of every set.
    task_function = partial(_measure_request, frame_sets=None if execution_options.cache else frame_sets)
    with ExitStack() as exit_stack:
        results = _start_tasks(exit_stack, task_function, pending_requests, file_sizes, execution_options)
        execution_options.tracker(_MEASUREMENT_STAGE, 0, len(tasks))
        for completed_count, (task_index, result) in enumerate(results, 1):
            row_index, request = tasks[task_index]
            measurement = _convert_task_result(result, execution_options, file_sizes[request.path])
            measurement_cache.add_measurement(request, measurement)
            execution_options.tracker(_MEASUREMENT_STAGE, completed_count, len(tasks))
            if row_index in partial_measurements and not measurement.failure:
                measurement = partial_measurements.pop(row_index) | measurement
            yield row_index, measurement.select_sets(requests[row_index].set_names, frame_sets=frame_sets)


def _start_tasks(
    exit_stack: ExitStack,
    task_function: Callable[[MeasurementRequest], Measurement],
    requests: list[MeasurementRequest],
    file_sizes: dict[Path, int],
    execution_options: ExecutionOptions,
) -> Iterator[tuple[int, Measurement | WorkerFailure]]:
    """Select a backend, and return an iterator of each request's index and result. ``exit_stack`` stops the backend."""
    is_in_process = bool(select_requiring_sets(requests[0].set_names, Requirement.IN_PROCESS))
    sizes_bytes = [file_sizes[request.path] for request in requests]
    timeouts_s = [
        _compute_timeout_s(execution_options, np.inf if is_in_process else size_bytes) for size_bytes in sizes_bytes
    ]
    if execution_options.scheduler is not None:
        client = exit_stack.enter_context(connect_to_scheduler(execution_options.scheduler))
        startup_tracker = execution_options.tracker.select_range(0, 0)
        cluster_results = run_on_cluster(task_function, requests, timeouts_s, client=client, progress=startup_tracker)
        return exit_stack.enter_context(closing(cluster_results))

    # One BLAS thread, as in a worker: the last bit of a sum depends on the number of threads.
    exit_stack.enter_context(_get_blas_controller().limit(limits=1))
    jobs = execution_options.jobs
    if is_in_process:  # An encoder uses its own threads or a GPU, and each worker would load another copy of it.
        exit_stack.enter_context(threadpool_limits(jobs, "openmp"))
        return enumerate(map(task_function, requests))
    is_small_workload = len(requests) == 1 or sum(sizes_bytes) < _MIN_PARALLEL_BYTES
    is_serial = jobs == 1 or (jobs is None and is_small_workload)
    if is_serial and execution_options.timeout_s is None:
        return enumerate(map(task_function, requests))

    _compile_kernels(requests)
    worker_count = count_workers(jobs, len(requests))
    pool_results = run_in_pool(task_function, requests, worker_count=worker_count, timeouts_s=timeouts_s)
    return exit_stack.enter_context(closing(pool_results))


def _compile_kernels(requests: list[MeasurementRequest]) -> None:
    """Compile the kernels that ``requests`` need, by measuring a sawtooth wave."""
    set_names = tuple(sorted({name for request in requests for name in request.set_names}))
    settings = requests[0].settings
    sawtooth = np.arange(_WARMUP_DURATION_S * SAMPLE_RATE_HZ) % _WARMUP_PERIOD_SAMPLES
    audio = prepare_audio_array(sawtooth, SAMPLE_RATE_HZ, Selection())
    compile_before_workers(repr((set_names, settings)), lambda: measure_recording(Analysis(audio, settings), set_names))


@cache
def _get_blas_controller() -> ThreadpoolController:
    """Return the BLAS thread controller. It is cached, since discovery costs as much as measuring 1 s of speech."""
    return ThreadpoolController().select(user_api="blas")


def _measure_request(request: MeasurementRequest, *, frame_sets: tuple[str, ...] | None) -> Measurement:
    """Measure ``request``, and return the frames of ``frame_sets``, or of every set if that is None."""
    measurement = measure_file(request)
    if frame_sets is None:
        return measurement
    return measurement.select_sets(request.set_names, frame_sets=frame_sets)


def _convert_task_result(
    result: Measurement | WorkerFailure, execution_options: ExecutionOptions, size_bytes: int
) -> Measurement:
    """Return ``result`` as a measurement whose failure reason describes any fault of the backend."""
    if isinstance(result, WorkerFailure):
        if result.is_timeout:
            timeout_s = _compute_timeout_s(execution_options, size_bytes)
            detail = f"timed out: the measurement exceeded {timeout_s:.0f} s twice; increase `timeout_s`"
            return Measurement(Reason(ReasonCode.TIMED_OUT, detail), is_transient=True)
        detail = "crashed: the worker exited in every attempt. The file may be corrupt or memory exhausted"
        return Measurement(Reason(ReasonCode.CRASHED, detail), is_transient=True)
    if result.failure and result.failure.code is ReasonCode.FILE_NOT_FOUND and execution_options.scheduler is not None:
        detail = "file not found by the cluster's worker, which needs it at the same path"
        return replace(result, failure=Reason(ReasonCode.FILE_NOT_FOUND, detail))
    return result


def _compute_timeout_s(execution_options: ExecutionOptions, size_bytes: float) -> float:
    default_timeout_s = min(_MIN_TIMEOUT_S + size_bytes / _MIN_THROUGHPUT_BYTES_PER_S, _MAX_TIMEOUT_S)
    return execution_options.timeout_s or default_timeout_s


def _get_file_sizes(paths: Iterable[Path]) -> dict[Path, int]:
    """Return the size in bytes of each distinct path that is a regular file."""
    return {
        path: path.stat().st_size
        for path in dict.fromkeys(paths)
        if os.path.isfile(path)  # noqa: PTH113 (it never raises)
    }

"""Measure the time and memory that a function or a command uses."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

_MAX_RUN_COUNT = 7


class ResourceUsage(NamedTuple):
    """Time and peak memory. ``cpu_s`` includes the child processes that have exited."""

    cpu_s: float
    wall_s: float
    peak_gb: float = float("nan")


def _get_cpu_time_s() -> float:
    return sum(sum(resource.getrusage(scope)[:2]) for scope in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def time_function(function: Callable[[], object], *, budget_s: float = 2) -> ResourceUsage:
    """Return the minimum times over up to `_MAX_RUN_COUNT` runs, as many as start within ``budget_s``."""
    runs: list[ResourceUsage] = []
    while not runs or (len(runs) < _MAX_RUN_COUNT and sum(run.wall_s for run in runs) < budget_s):
        start_cpu_s = _get_cpu_time_s()
        start_wall_s = time.perf_counter()
        function()
        runs.append(ResourceUsage(_get_cpu_time_s() - start_cpu_s, time.perf_counter() - start_wall_s))
    return ResourceUsage(min(run.cpu_s for run in runs), min(run.wall_s for run in runs))


def run_python(*arguments: object, **environment: str) -> str:
    """Run Python in a subprocess, and return its stderr."""
    process = subprocess.run(
        [sys.executable, *map(str, arguments)], env=os.environ | environment, capture_output=True, text=True
    )
    if process.returncode:
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{process.stderr}")
    return process.stderr


def time_command(*arguments: object, budget_s: float = 2) -> ResourceUsage:
    """Time the ``psyvox`` command with ``arguments``."""
    return time_function(lambda: run_python("-m", "psyvox", *arguments), budget_s=budget_s)


def profile_command(*arguments: object) -> ResourceUsage:
    """Time one run of the ``psyvox`` command, and sample the peak total memory of its process tree."""
    start_s = time.perf_counter()
    peak_bytes = 0
    cpu_s_by_pid = {}
    redirections = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, "-m", "psyvox", *map(str, arguments)], **redirections)
    while process.poll() is None:
        with suppress(psutil.Error):
            process_tree = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
            # Sampling also counts the workers that are never reaped.
            cpu_s_by_pid |= {member.pid: sum(member.cpu_times()[:2]) for member in process_tree}
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"psyvox {' '.join(map(str, arguments))} failed")
    return ResourceUsage(sum(cpu_s_by_pid.values()), time.perf_counter() - start_s, peak_bytes / 1e9)

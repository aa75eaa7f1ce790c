"""Decide when to stop waiting for a dask cluster that returns no results."""

import math
import os
from typing import Any

from psyvox.errors import ErrorCode, InputError, PsyvoxError
from psyvox.parallel.watchdog import PollingClock
from psyvox.utils.progress import ProgressCallback

_TIMEOUT_VARIABLE = "PSYVOX_CLUSTER_TIMEOUT_S"
_REPLACEMENT_TIMEOUT_S = 300
_FIRST_WORKER_TIMEOUT_S = 1800
_QUEUED_WORKER_TIMEOUT_S = 86_400
# dask removes an unresponsive worker after 5 to 10 minutes and reschedules its tasks, so wait longer than that.
_UNRESPONSIVE_TIMEOUT_FACTOR = 3
_REQUEST_TIMEOUT_S = 10
_RESUME_HINT = (
    "Start or restart the workers and run the same command again, which resumes from the cache, or omit `scheduler` to "
    f"measure on this machine. To wait longer, set {_TIMEOUT_VARIABLE} to a number of seconds."
)


class ClusterWatchdog:
    """Tracks the workers' heartbeats. A cluster whose workers all respond may be busy for any length of time.

    Parameters
    ----------
    client : distributed.Client
        A connected client.
    progress : ProgressCallback
        Called when the cluster has no worker, and when it has one again.
    """

    def __init__(self, client: Any, progress: ProgressCallback) -> None:
        self._client = client
        self._progress = progress
        self._configured_timeout_s = _read_configured_timeout_s()
        self._clock = PollingClock()
        self._has_seen_worker = False
        self._waiting_stage: str | None = None
        self._heartbeat_times: dict[str, float] = {}
        self._heartbeat_ages_s: dict[str, float] = {}
        self._outage_s = 0.0

    def record_result(self) -> None:
        """Restart the timeouts."""
        self._has_seen_worker = True
        self._outage_s = 0.0
        self._heartbeat_ages_s.clear()
        self._report_waiting(None)

    def check_cluster(self) -> None:
        """Poll the scheduler, and raise `PsyvoxError` if a timeout has expired since the last result."""
        heartbeat_times = self._fetch_heartbeat_times()
        tick_s = self._clock.measure_tick_s()
        if heartbeat_times is None:
            tick_s = max(tick_s, _REQUEST_TIMEOUT_S)
        self._update_heartbeat_ages(heartbeat_times or {}, tick_s)
        self._has_seen_worker |= bool(heartbeat_times)
        self._outage_s = 0.0 if 0.0 in self._heartbeat_ages_s.values() else self._outage_s + tick_s

        timeout_s = self._configured_timeout_s or self._get_default_timeout_s()
        self._report_waiting(None if heartbeat_times else f"Waiting up to {timeout_s:.0f} s for a cluster worker")
        if self._outage_s >= timeout_s:
            if heartbeat_times is None:
                raise PsyvoxError(
                    "The dask scheduler does not respond. Restart it and run the same command again.",
                    code=ErrorCode.CLUSTER_UNAVAILABLE,
                )
            raise PsyvoxError(
                f"The cluster has had no responding worker for {timeout_s:.0f} s. {_RESUME_HINT}",
                code=ErrorCode.CLUSTER_UNAVAILABLE,
            )
        max_age_s = max(self._heartbeat_ages_s.values(), default=0.0)
        if max_age_s >= _UNRESPONSIVE_TIMEOUT_FACTOR * timeout_s:
            raise PsyvoxError(
                f"A cluster worker has not responded for {max_age_s:.0f} s. {_RESUME_HINT}",
                code=ErrorCode.CLUSTER_UNAVAILABLE,
            )

    def _fetch_heartbeat_times(self) -> dict[str, float] | None:
        """Return the time of each worker's last heartbeat, by address, or None if the scheduler does not respond."""
        scheduler = self._client.scheduler
        if scheduler is None:
            raise ConnectionError("The dask client is closed.")
        try:
            identity = self._client.sync(scheduler.identity, n_workers=-1, callback_timeout=_REQUEST_TIMEOUT_S)
        except TimeoutError:
            return None
        # A worker that dask has paused for lack of memory sends heartbeats but runs no task.
        return {
            address: 0.0 if worker["status"] == "paused" else worker["last_seen"]
            for address, worker in identity["workers"].items()
        }

    def _update_heartbeat_ages(self, heartbeat_times: dict[str, float], tick_s: float) -> None:
        """Age the heartbeats that have not changed. The scheduler's clock may differ from this machine's."""
        previous_ages_s = self._heartbeat_ages_s
        self._heartbeat_ages_s = dict.fromkeys(heartbeat_times, 0.0)
        for address, _ in heartbeat_times.items() & self._heartbeat_times.items():
            self._heartbeat_ages_s[address] = previous_ages_s.get(address, 0.0) + tick_s
        self._heartbeat_times = heartbeat_times

    def _get_default_timeout_s(self) -> float:
        if self._has_seen_worker:
            return _REPLACEMENT_TIMEOUT_S
        has_requested_workers = bool(getattr(self._client.cluster, "plan", None))
        return _QUEUED_WORKER_TIMEOUT_S if has_requested_workers else _FIRST_WORKER_TIMEOUT_S

    def _report_waiting(self, stage: str | None) -> None:
        if stage == self._waiting_stage:
            return
        if self._waiting_stage is not None:
            self._progress(self._waiting_stage, 1, 1)
        if stage is not None:
            self._progress(stage, 0, 1)
        self._waiting_stage = stage


def _read_configured_timeout_s() -> float | None:
    text = os.environ.get(_TIMEOUT_VARIABLE)
    if not text:
        return None
    try:
        timeout_s = float(text)
    except ValueError:
        timeout_s = math.nan
    if not timeout_s > 0:
        raise InputError(
            f"{_TIMEOUT_VARIABLE} is {text!r}. Give a positive number of seconds, or inf.",
            code=ErrorCode.INVALID_PARAMETER,
        )
    return timeout_s

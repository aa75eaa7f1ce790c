"""Decide when to stop waiting for a worker, without counting time in which this process was suspended."""

import time

lazy import psutil

POLL_INTERVAL_S = 0.5
STALL_TIMEOUT_S = 60.0
_MAX_TICK_S = 2.0
_MIN_CPU_FRACTION = 0.01
# A runnable process is waiting for a core. Swapping and network file systems can block a healthy one for minutes.
_LINUX_IDLE_WEIGHTS = {"running": 0.0, "disk-sleep": 0.1}


class PollingClock:
    """Measures the time between polls. A longer gap than `_MAX_TICK_S` is a suspension, and is truncated."""

    def __init__(self) -> None:
        self._previous_time_s = time.monotonic()

    def measure_tick_s(self) -> float:
        """Return the seconds since the previous call, at most `_MAX_TICK_S`.

        Returns
        -------
        float
            The elapsed time in seconds.
        """
        current_time_s = time.monotonic()
        tick_s = current_time_s - self._previous_time_s
        self._previous_time_s = current_time_s
        return min(tick_s, _MAX_TICK_S)


class TimeoutWatchdog:
    """Expires after ``timeout_s`` seconds of polling.

    Parameters
    ----------
    timeout_s : float
        The time until expiry.
    """

    def __init__(self, timeout_s: float) -> None:
        self._remaining_s = timeout_s
        self._clock = PollingClock()

    def has_expired(self) -> bool:
        """Poll the watchdog. Call this at least every `POLL_INTERVAL_S`.

        Returns
        -------
        bool
            True if the worker should be killed.
        """
        self._remaining_s -= self._clock.measure_tick_s()
        return self._remaining_s <= 0


class StallWatchdog:
    """Expires when process ``pid`` is stopped or blocked for `STALL_TIMEOUT_S`, and never while it computes.

    CPU time is read from outside the process, because native code that holds the GIL would block a heartbeat thread.

    Parameters
    ----------
    pid : int
        The process to monitor.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._clock = PollingClock()
        self._idle_s = 0.0
        self._baseline_cpu_s = 0.0

    def has_expired(self) -> bool:
        """Poll the watchdog. Call this at least every `POLL_INTERVAL_S`.

        Returns
        -------
        bool
            True if the worker should be killed.
        """
        tick_s = self._clock.measure_tick_s()
        sample = sample_process(self._pid)
        if sample is None:
            return False
        cpu_s, idle_weight = sample
        self._idle_s += idle_weight * tick_s
        if cpu_s - self._baseline_cpu_s >= _MIN_CPU_FRACTION * STALL_TIMEOUT_S:
            self._baseline_cpu_s = cpu_s
            self._idle_s = 0.0
        return self._idle_s >= STALL_TIMEOUT_S


def sample_process(pid: int) -> tuple[float, float] | None:
    """Return the CPU seconds of process ``pid`` and the weight of its state as idle time, or None if unreadable."""
    try:
        process_type = psutil.Process
    except ImportError:
        return None
    try:
        process = process_type(pid)
        cpu_times = process.cpu_times()
        # Other systems report a blocked process as running.
        idle_weight = _LINUX_IDLE_WEIGHTS.get(process.status(), 1.0) if psutil.LINUX else 1.0
    except psutil.Error, OSError:
        return None
    return cpu_times.user + cpu_times.system, idle_weight

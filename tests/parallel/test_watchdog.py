"""The watchdogs' decisions at their default timeouts, with a simulated clock, process and scheduler."""

from types import SimpleNamespace

import pytest

from psyvox import InputError, PsyvoxError
from psyvox.errors import ErrorCode
from psyvox.parallel import watchdog
from psyvox.parallel.dask_watchdog import ClusterWatchdog

SIMULATION_DURATION_S = 100_000


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(time_s=0)
    monkeypatch.setattr(watchdog, "time", SimpleNamespace(monotonic=lambda: clock.time_s))
    monkeypatch.delenv("PSYVOX_CLUSTER_TIMEOUT_S", raising=False)
    return clock


def find_expiry_time_s(clock, has_expired):
    while clock.time_s < SIMULATION_DURATION_S:
        clock.time_s += 1
        if has_expired():
            return clock.time_s
    return None


@pytest.mark.parametrize(
    ("cpu_fraction", "idle_weight", "expected_time_s"),
    [(1, 1, None), (0.02, 1, None), (0, 0, None), (0.002, 1, 60), (0, 1, 60), (0, 0.125, 480)],
)
def test_stall_watchdog_expires_only_for_idle_process(clock, monkeypatch, cpu_fraction, idle_weight, expected_time_s):
    monkeypatch.setattr(watchdog, "sample_process", lambda _: (cpu_fraction * clock.time_s, idle_weight))
    assert find_expiry_time_s(clock, watchdog.StallWatchdog(0).has_expired) == expected_time_s


def test_watchdogs_ignore_suspension(clock, monkeypatch):
    monkeypatch.setattr(watchdog, "sample_process", lambda _: (0, 1))
    watchdogs = [watchdog.StallWatchdog(0), watchdog.TimeoutWatchdog(60)]
    clock.time_s = 36_000
    assert [instance.has_expired() for instance in watchdogs] == [False, False]


@pytest.mark.parametrize(
    ("get_heartbeats", "planned_workers", "expected_time_s"),
    [
        pytest.param(lambda time_s: {"a": time_s}, [], None, id="busy"),
        pytest.param(lambda _: {}, [], 1800, id="no_first_worker"),
        pytest.param(lambda _: {}, ["a"], 86_400, id="queued_first_worker"),
        pytest.param(lambda time_s: {"a": time_s} if time_s <= 10 else {}, ["a"], 310, id="workers_lost"),
        pytest.param(lambda time_s: {time_s: time_s} if time_s % 280 == 1 else {}, [], None, id="workers_replaced"),
        pytest.param(lambda _: {"a": 0}, [], 301, id="all_frozen"),
        pytest.param(lambda time_s: {"paused": time_s}, [], 301, id="all_paused"),
        pytest.param(lambda time_s: {"a": 0, "b": time_s}, [], 901, id="one_frozen"),
    ],
)
def test_cluster_watchdog_expiry_time(clock, get_heartbeats, planned_workers, expected_time_s):
    def get_identity(*_, **__):
        workers = {
            address: {"last_seen": time_s, "status": "paused" if address == "paused" else "running"}
            for address, time_s in get_heartbeats(clock.time_s).items()
        }
        return {"workers": workers}

    def has_expired():
        try:
            cluster_watchdog.check_cluster()
        except PsyvoxError:
            return True
        return False

    scheduler = SimpleNamespace(identity=None)
    client = SimpleNamespace(scheduler=scheduler, sync=get_identity, cluster=SimpleNamespace(plan=planned_workers))
    cluster_watchdog = ClusterWatchdog(client, lambda *_: None)
    assert find_expiry_time_s(clock, has_expired) == expected_time_s


@pytest.mark.parametrize("text", ["0", "-1", "nan", "5 minutes"])
def test_cluster_watchdog_rejects_invalid_timeout(text, monkeypatch):
    monkeypatch.setenv("PSYVOX_CLUSTER_TIMEOUT_S", text)
    with pytest.raises(InputError, match="PSYVOX_CLUSTER_TIMEOUT_S") as excinfo:
        ClusterWatchdog(None, lambda *_: None)
    assert excinfo.value.code == ErrorCode.INVALID_PARAMETER

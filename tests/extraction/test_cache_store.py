import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing

import diskcache
import pandas as pd
import pytest

import psyvox
from psyvox.errors import ErrorCode
from psyvox.extraction import cache, cache_store
from psyvox.extraction.cache_store import CacheStore
from tests.extraction.support import record_requested_sets
from tests.support import simulate_full_disk, synthesize_speech, write_wav


@pytest.fixture(autouse=True)
def database_path(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_store, "get_cache_root", lambda: tmp_path)
    monkeypatch.setattr(cache_store, "get_cache_directory", lambda name: tmp_path / name)
    return tmp_path / cache_store.DIRECTORY_NAME / "cache.db"


def test_store_evicts_oldest_values_above_limit(monkeypatch):
    monkeypatch.setenv("PSYVOX_CACHE_LIMIT_GB", "0.002")
    with closing(CacheStore()) as store:
        for index in range(100):
            store.write_values({str(index): bytes(50_000)})
        assert store.read_value("0") is None
        assert store.read_value("99") == bytes(50_000)
    assert cache_store.get_cache_usage().size_bytes < 2_100_000


@pytest.mark.parametrize("limit", ["0", "much", "nan"])
def test_store_rejects_invalid_limit(monkeypatch, limit):
    monkeypatch.setenv("PSYVOX_CACHE_LIMIT_GB", limit)
    with pytest.raises(psyvox.InputError, check=lambda error: error.code == ErrorCode.INVALID_PARAMETER):
        CacheStore()


def test_store_does_not_unpickle(database_path):
    with diskcache.Cache(database_path.parent) as database:
        database["key"] = ["pickled"]
    with closing(CacheStore()) as store:
        assert store.read_value("key").startswith(pickle.PROTO)


def test_store_rebuilds_corrupt_database(database_path):
    CacheStore().close()
    database_path.write_bytes(b"corrupt" * 1000)
    with closing(CacheStore()) as store:
        store.write_values({"key": b"value"})
        assert store.read_value("key") == b"value"


def test_store_keeps_values_on_full_disk():
    with closing(CacheStore()) as store:
        store.write_values({"old": b"value"})
        with simulate_full_disk():
            store.write_values({"new": bytes(100_000)})
            assert store.read_value("old") == b"value"
            CacheStore().close()
        assert store.read_value("new") is None
        assert store.read_value("old") == b"value"


def test_store_closes_after_lock_timeout_and_keeps_database(database_path, monkeypatch):
    monkeypatch.setattr(cache_store, "_LOCK_TIMEOUT_S", 0.01)
    store = CacheStore()
    store.write_values({"old": b"value"})
    with closing(sqlite3.connect(database_path)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        store.write_values({"new": b"value"})
    assert not store.is_open
    with closing(CacheStore()) as store:
        assert store.read_value("old") == b"value"


def test_store_keeps_writes_of_concurrent_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("PSYVOX_CACHE_DIR", str(tmp_path))
    script = (
        f"import sys; from {cache_store.__name__} import CacheStore; store = CacheStore()\n"
        "for index in range(200): store.write_values({f'{sys.argv[1]}{index}': bytes(5000)})"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script, prefix]) for prefix in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    with closing(CacheStore()) as store:
        assert store.count_values() == 600


def test_cache_remeasures_only_the_set_whose_code_changed(tmp_path, monkeypatch):
    path = write_wav(tmp_path / "a.wav", synthesize_speech())
    expected_table = psyvox.extract(path, features="f0,timing")
    requested_sets = record_requested_sets(monkeypatch)
    compute_digest = cache._compute_set_digest
    monkeypatch.setattr(cache, "_compute_set_digest", lambda name: "edited" if name == "f0" else compute_digest(name))
    for _ in range(2):
        pd.testing.assert_frame_equal(psyvox.extract(path, features="f0,timing"), expected_table, check_exact=True)
    assert requested_sets == [("f0",)]

import os
import shutil
from pathlib import Path

import pytest

CACHE_DIRECTORY = Path(__file__).parents[1] / ".tests_cache"

# Set before numba is imported. Kernels have no bounds checks in production, so the tests enable them.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["PSYVOX_CACHE_DIR"] = str(CACHE_DIRECTORY)


def pytest_configure(config):
    """Keep the compiled kernels of earlier runs, and delete their measurements."""
    if hasattr(config, "workerinput"):
        return
    for directory in CACHE_DIRECTORY.glob("*"):
        if directory.name != "kernels":
            shutil.rmtree(directory)


@pytest.fixture
def quick_search(monkeypatch):
    """A fifth of the settings, small forests and two repeats, for tests that need many studies. Use with jobs=1."""
    from psyvox.model_selection import search
    from psyvox.models.classifiers import CLASSIFIER_GRIDS, forest

    monkeypatch.setattr(search, "CLASSIFIER_GRIDS", {family: grid[2::5] for family, grid in CLASSIFIER_GRIDS.items()})
    monkeypatch.setattr(search, "REPEAT_COUNT", 2)
    monkeypatch.setattr(forest, "TREE_COUNT", 10)


@pytest.fixture(scope="session")
def demo_table(tmp_path_factory):
    import psyvox

    return psyvox.write_demo_corpus(tmp_path_factory.mktemp("corpus"), speakers=18)

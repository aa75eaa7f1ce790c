"""Run psyvox in a virtual environment that has only its declared runtime dependencies, with an empty PATH."""

import os
import subprocess
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import psyvox

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")


def resolve_runtime_dependencies():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    pending_requirements = [(text, "") for text in project["dependencies"]]
    resolved_requirements = set()
    while pending_requirements:
        text, parent_extra = pending_requirements.pop()
        requirement = Requirement(text)
        if requirement.marker and not requirement.marker.evaluate({"extra": parent_extra}):
            continue
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in resolved_requirements:
                resolved_requirements.add((name, extra))
                pending_requirements += [(dependency, extra) for dependency in metadata.requires(name) or []]
    return {name for name, _ in resolved_requirements}


def create_environment(directory, distribution_names):
    """Link psyvox and ``distribution_names`` into a new virtual environment, and return its interpreter."""
    venv.create(directory, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(directory)}))
    # The package under test takes precedence over an editable install, which may point to another checkout.
    (site_packages / "psyvox").symlink_to(Path(psyvox.__file__).parent)
    for distribution in map(metadata.distribution, ["psyvox", *distribution_names]):
        for entry in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (site_packages / entry).exists():
                (site_packages / entry).symlink_to(distribution.locate_file(entry))
    return directory / "bin" / "python"


def run_python(interpreter, *arguments):
    environment = os.environ | {"PATH": "", "PYTHONPATH": ""}
    command = [interpreter, *arguments]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert process.returncode == 0, process.stderr
    assert "Traceback" not in process.stderr
    return process.stdout


def test_study_with_workers_needs_only_runtime_dependencies(demo_table, tmp_path):
    interpreter = create_environment(tmp_path / "venv", resolve_runtime_dependencies())
    script = "from importlib.util import find_spec; print(find_spec('pytest'), find_spec('distributed'))"
    assert run_python(interpreter, "-c", script) == "None None\n"
    run_python(interpreter, "-m", "psyvox", "study", demo_table, "-o", tmp_path / "study", "--jobs", "2", "--no-cache")
    assert (tmp_path / "study" / "report.html").exists()


def test_connect_to_scheduler_raises_without_cluster_extra(tmp_path):
    interpreter = create_environment(tmp_path / "venv", resolve_runtime_dependencies())
    script = """
from psyvox.errors import InputError
from psyvox.parallel.dask_backend import connect_to_scheduler

try:
    connect_to_scheduler("nonsense://").__enter__()
except InputError as error:
    print(error.code, "[cluster]" in str(error))
"""
    assert run_python(interpreter, "-c", script) == "missing_dependency True\n"


def test_pool_kills_workers_without_psutil_and_pgrep(tmp_path):
    interpreter = create_environment(tmp_path / "venv", resolve_runtime_dependencies() - {"psutil"})
    script = """
import importlib.util, os, time
from psyvox.parallel.ordered_map import map_in_order
from psyvox.parallel.supervised_pool import run_in_background, run_in_pool

assert importlib.util.find_spec("psutil") is None
with run_in_background(lambda: time.sleep(600), timeout_s=0):
    jobs = [lambda: os._exit(1), lambda: time.sleep(600)]
    failures = dict(run_in_pool(lambda job: job(), jobs, worker_count=2, timeouts_s=[600, 0.1]))
print(failures[0].is_timeout, failures[1].is_timeout)
print(*map_in_order(time.sleep, [0, 1], jobs=2, stage="", progress=None))
"""
    assert run_python(interpreter, "-c", script) == "False True\nNone None\n"

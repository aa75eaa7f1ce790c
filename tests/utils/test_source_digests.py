import ast
from pathlib import Path

import psyvox
from psyvox.dsp.pitch import viterbi
from psyvox.extraction.recording_features import measure_file
from psyvox.features.sets import FEATURE_SETS
from psyvox.utils import jit, source_digests

PACKAGE_DIRECTORY = Path(psyvox.__path__[0])
MODULE_PATHS = {
    ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE_DIRECTORY.rglob("*.py")
}


def parse_imports(path):
    module_names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            module_names |= {alias.name for alias in node.names if alias.name != "psyvox"}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import, which the cache key does not follow"
            qualified_names = {f"{node.module}.{alias.name}" for alias in node.names}
            module_names |= {name if name in MODULE_PATHS else node.module for name in qualified_names}
    return module_names & MODULE_PATHS.keys()


def test_find_imports_includes_every_import_found_by_ast():
    for name, path in MODULE_PATHS.items():
        assert parse_imports(path) <= source_digests.find_imports(name), name


def test_find_dependencies_of_a_set_excludes_other_sets_and_reports():
    set_modules = {feature_set.module_name for feature_set in FEATURE_SETS.values()}
    for module_name in set_modules:
        dependencies = source_digests.find_dependencies(module_name, measure_file.__module__)
        assert dependencies & set_modules == {module_name}
        assert {viterbi.__name__, psyvox.Analysis.__module__} <= dependencies
        assert not dependencies & {psyvox.study.__module__, psyvox.write_report.__module__}


def test_find_importers_covers_every_module_with_a_kernel():
    kernel_modules = {name for name, path in MODULE_PATHS.items() if b"\n@kernel" in path.read_bytes()}
    assert kernel_modules
    assert kernel_modules <= set(source_digests.find_importers(jit.__name__))

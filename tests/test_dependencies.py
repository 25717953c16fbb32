"""What the package declares that it needs, beside what it imports."""

import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def names(requirements):
    return {canonicalize_name(Requirement(requirement).name) for requirement in requirements}


@pytest.fixture(scope="module")
def imported():
    """For each module that the package imports from outside, the distributions that provide it."""
    graph = grimp.build_graph("langchain_memtools", include_external_packages=True, cache_dir=None)
    own = {*sys.stdlib_module_names, "_typeshed", "langchain_memtools"}  # type checkers bring _typeshed
    modules = {module.partition(".")[0] for module in graph.modules} - own
    providers = packages_distributions()
    return {module: names(providers.get(module, ())) for module in modules}


def test_every_required_package_is_imported(imported):
    assert names(PROJECT["dependencies"]) - set().union(*imported.values()) == {"tzdata"}  # zoneinfo reads it


def test_every_imported_package_is_declared(imported):
    declared = names(PROJECT["dependencies"]).union(*map(names, PROJECT["optional-dependencies"].values()))
    assert [module for module, providers in imported.items() if not providers & declared] == []


@pytest.mark.parametrize("missing", ["tree_sitter", "ruff"])
def test_only_porting_needs_the_n8n_extra(missing, tmp_path):
    (tmp_path / "workflow.json").write_text("{}")
    program = f"""
import sys
sys.modules[{missing!r}] = None
from langchain_memtools.n8n import N8nChatHistory, N8nVectorStore, runtime
from langchain_memtools.cli import main
sys.argv = ["memtools", "port", "workflow.json"]
main()
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "langchain-memtools[n8n]" in done.stderr and "Traceback" not in done.stderr

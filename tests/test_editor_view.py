"""The public API as `help()`, Jedi and pyright show it."""

import dataclasses
import inspect
import os
import pydoc
import subprocess
import sys
from pathlib import Path
from typing import get_args, is_typeddict

import jedi
import pytest

import langchain_memtools
from langchain_memtools import Collections, Jobs, MemoryStore, Scope, Session, View, Views, transfer
from langchain_memtools.memories.views.definition import ViewChanges
from langchain_memtools.store.memories import RecallOptions
from testkit.stubs import stubs

ROOT = Path(__file__).parents[1]
HANDLES = {
    "store": MemoryStore,
    "store.user('ann')": Scope,
    "store.session('s')": Session,
    "store.views": Views,
    "store.jobs": Jobs,
    "store.shared.collections": Collections,
    "transfer": transfer,
}


def methods_of(owner):
    return {name: value for name, value in inspect.getmembers(owner, inspect.isfunction) if name in public(owner)}


def public(owner):
    return getattr(owner, "__all__", None) or [name for name in dir(owner) if not name.startswith("_")]


def typing(code):
    start = "from langchain_memtools import MemoryStore, transfer\nstore = MemoryStore()\nasync def main():\n    "
    return jedi.Script(start + code, project=jedi.Project(ROOT), environment=jedi.InterpreterEnvironment())


def test_the_stubs_are_up_to_date():
    for path, text in stubs().items():
        assert path.read_text() == text, "Run: uv run python -m testkit.stubs"


@pytest.mark.parametrize("owner", HANDLES.values(), ids=HANDLES)
def test_help_shows_each_method_with_its_own_name_result_and_docstring(owner):
    methods = methods_of(owner)
    for name, method in methods.items():
        shown = pydoc.plain(pydoc.render_doc(method))
        assert f"{name}(" in shown and method.__name__ == name and method.__doc__, name
        assert "Generator" not in shown or name == "export_lines"
        if twin := methods.get(f"a{name}"):
            assert inspect.iscoroutinefunction(twin) and inspect.signature(twin) == inspect.signature(method)


@pytest.mark.parametrize("handle", HANDLES)
def test_jedi_completes_each_method_with_its_parameters_and_docstring(handle):
    offered = {completion.name: completion for completion in typing(f"{handle}.").complete()}
    assert not offered.keys() & {"runtime", "writer", "key", "worker", "conversation"}
    for name, method in methods_of(HANDLES[handle]).items():
        (signature,) = offered[name].get_signatures()
        assert signature.name == name
        shown = {parameter.name for parameter in signature.params}
        assert shown >= inspect.signature(method).parameters.keys() - {"self", "options"}
        assert offered[name].docstring(raw=True) == inspect.getdoc(method)


@pytest.mark.parametrize("hits", ["store.shared.recall('tea')", "(await store.shared.arecall('tea'))"])
def test_jedi_completes_on_a_result(hits):
    assert [completion.name for completion in typing(f"{hits}[0].memory.te").complete()] == ["text"]


def test_pyright_infers_the_pinned_types_and_finds_the_mistakes():
    command = [sys.executable, "-m", "pyright", "--pythonpath", sys.executable, "tests/typed_api.py"]
    environment = os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}  # or it looks online for a newer version
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_typed_options_are_those_that_are_accepted():
    assert ViewChanges.__optional_keys__ == {field.name for field in dataclasses.fields(View)} - {"name", "revision"}
    recall = inspect.signature(Scope.recall).parameters
    assert RecallOptions.__optional_keys__ <= recall.keys()


def test_the_classes_that_methods_take_and_return_are_exported():
    def classes_in(annotation):
        own = inspect.isclass(annotation) and annotation.__module__.startswith("langchain_memtools")
        return {annotation} if own else set().union(*map(classes_in, get_args(annotation)))

    exported = {getattr(face, name) for face in (langchain_memtools, transfer) for name in face.__all__}
    for owner in HANDLES.values():
        for name, method in methods_of(owner).items():
            used = set().union(*map(classes_in, method.__annotations__.values()))
            assert {one for one in used if not is_typeddict(one)} <= exported, name

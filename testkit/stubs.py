"""Writes the stubs that show editors the sync and async twins: `python -m testkit.stubs`."""

import ast
import copy
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "langchain_memtools"
HEADER = '"""Written by `python -m testkit.stubs` from the methods and functions named here. Edit those, not this."""'
TWINS_MODULE = """
from collections.abc import Callable
from typing import Any, TypeVar
F = TypeVar("F", bound=Callable[..., Any])
def twinned(method: F) -> F: ...
"""


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def parsed(module):
    return ast.parse((PACKAGE.parent / f"{module.replace('.', '/')}.py").read_text())


def declared(function, name, kind, returns):
    """The function's signature and docstring, under another name."""
    twin = kind(**vars(copy.deepcopy(function)))
    twin.name, twin.returns, twin.decorator_list = name, returns, []
    twin.body = function.body[:1] if ast.get_docstring(function) else [ast.Expr(ast.Constant(...))]
    return twin


def is_twinned(node):
    return isinstance(node, ast.FunctionDef) and "twinned" in map(ast.unparse, node.decorator_list)


def twins_of(function):
    if not function.name.startswith("_"):
        return [declared(function, f"a{function.name}", ast.AsyncFunctionDef, function.returns)]
    name, returns = function.name.removeprefix("_"), function.returns.slice  # the T of Steps[T]
    return [
        declared(function, name, ast.FunctionDef, returns),
        declared(function, f"a{name}", ast.AsyncFunctionDef, returns),
    ]


def imports_of(module):
    """An import of every name that the module has. Ruff then drops those that the stub does not use."""
    tree = parsed(module)
    own = [node.name for node in tree.body if isinstance(node, ast.ClassDef)]
    own += [ast.unparse(node.targets[0]) for node in tree.body if isinstance(node, ast.Assign)]
    checked = [node for block in tree.body if isinstance(block, ast.If) for node in block.body]
    theirs = [node for node in tree.body + checked if isinstance(node, ast.Import | ast.ImportFrom)]
    lines = [ast.unparse(node) for node in theirs if getattr(node, "module", "") != "langchain_memtools.twins"]
    return lines + [f"from {module} import {name}" for name in own if name.isidentifier()]


def method_stubs():
    imports, classes = [], []
    for module in map(module_name, sorted(PACKAGE.rglob("*.py"))):
        for owner in (node for node in parsed(module).body if isinstance(node, ast.ClassDef)):
            if methods := list(filter(is_twinned, owner.body)):
                stub = ast.parse(f"class {owner.name}Twins: ...").body[0]
                stub.body = [twin for method in methods for twin in twins_of(method)]
                imports += imports_of(module)
                classes.append(ast.unparse(stub).replace("builtins.list", "list"))
    return [*imports, TWINS_MODULE, *classes]


def transfer_stubs():
    face = parsed("langchain_memtools.transfer.__init__")
    homes = {alias.name: node.module for node in face.body if isinstance(node, ast.ImportFrom) for alias in node.names}
    del homes["long_twins"]
    imports = [f"from {module} import {name} as {name}" for name, module in homes.items()]
    functions = []
    (call,) = (node for node in ast.walk(face) if isinstance(node, ast.Call) and ast.unparse(node.func) == "long_twins")
    for name in map(ast.unparse, call.args):
        original = next(node for node in parsed(homes[name]).body if getattr(node, "name", "") == name)
        imports += imports_of(homes[name])
        functions += map(ast.unparse, twins_of(original))
    return [*imports, *functions]


def tidied(path, parts):
    text = "\n".join([HEADER, *parts])
    for command in (["check", "--fix-only", "--unsafe-fixes", "--select", "I,F401,F811,UP037"], ["format"]):
        arguments = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", str(path), "-"]
        text = subprocess.run(arguments, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout
    return text


def stubs():
    """What each stub file should hold."""
    parts = {PACKAGE / "twins.pyi": method_stubs(), PACKAGE / "transfer" / "__init__.pyi": transfer_stubs()}
    return {path: tidied(path, some) for path, some in parts.items()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)

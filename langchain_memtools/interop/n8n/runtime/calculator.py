"""n8n's Calculator tool. It walks a syntax tree of arithmetic and evaluates nothing else."""

import ast
import math
import operator
import re
from collections.abc import Callable
from types import EllipsisType
from typing import Annotated

from langchain_core.tools import ToolException
from pydantic import Field

from langchain_memtools.interop.n8n.runtime.values import text

MAX_LENGTH = 1000
_LARGEST_FACTORIAL = 170  # the next does not fit a float

_CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS: dict[type[ast.AST], Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: math.fmod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = "sqrt cbrt exp log2 log10 floor ceil trunc pow hypot sinh cosh tanh asinh acosh atanh"
_FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in _FROM_MATH.split()},
    # As on a pocket calculator, and in n8n: angles are in degrees, and log is to base 10.
    "sin": lambda angle: math.sin(math.radians(angle)),
    "cos": lambda angle: math.cos(math.radians(angle)),
    "tan": lambda angle: math.tan(math.radians(angle)),
    "asin": lambda value: math.degrees(math.asin(value)),
    "acos": lambda value: math.degrees(math.acos(value)),
    "atan": lambda value: math.degrees(math.atan(value)),
    "atan2": lambda y, x: math.degrees(math.atan2(y, x)),
    "log": lambda value, base=10: math.log10(value) / math.log10(base),
    "root": math.sqrt,
    "ln": math.log,
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda value: math.floor(value + 0.5),
}
# A calculator's notation, rewritten so that Python's parser reads it.
_NOTATION = {
    r"\^": "**",
    r"(?i)\bmod\b": "%",
    r"(?<![\w.])0+(?=\d)": "",
    r"(?<![\w.])([\d.]+)\s*(?=\(|(?![eE][-+]?\d)[A-Za-z])": r"\1*",
    r"\)\s*(?=[\w(])": ")*",
    r"!": "[...]",  # a subscript binds as tightly as a factorial does
}
_DESCRIPTION = "An arithmetic expression, such as (2 + 3) * 4^2. Angles are in degrees, log is base 10, ln is natural"


def calculator(input: Annotated[str, Field(description=_DESCRIPTION)]) -> str:
    if len(input) > MAX_LENGTH:
        raise ToolException(f"The expression is longer than {MAX_LENGTH} characters.")
    for pattern, replacement in _NOTATION.items():
        input = re.sub(pattern, replacement, input)
    try:
        result = _value(ast.parse(input.strip(), mode="eval").body)
        return text(round(result, 15))  # as n8n rounds, so that 0.1 + 0.2 is 0.3
    except (SyntaxError, ArithmeticError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise ToolException(f"Cannot calculate that: {error}") from error


def _value(tree: ast.expr) -> float:
    # Floats throughout, as in n8n: 9^9^9 overflows at once, where integers would take hours.
    match tree:
        case ast.Constant(value=int() | float() as value):
            return float(value)
        case ast.Name(id=name) if name.lower() in _CONSTANTS:
            return _CONSTANTS[name.lower()]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left), _value(right))
        case ast.Subscript(value=operand, slice=ast.Constant(value=EllipsisType())):
            return _factorial(_value(operand))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS:
            return float(_FUNCTIONS[name](*map(_value, arguments)))
    raise ValueError(f"only numbers, + - * / % ^ ! and {', '.join(_FUNCTIONS)} are allowed")


def _factorial(value: float) -> float:
    if not value.is_integer() or not 0 <= value <= _LARGEST_FACTORIAL:
        raise ValueError(f"a factorial needs a whole number from 0 to {_LARGEST_FACTORIAL}")
    return float(math.factorial(int(value)))

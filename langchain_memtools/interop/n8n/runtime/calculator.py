"""n8n's Calculator tool. It walks a syntax tree of arithmetic and evaluates nothing else."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Annotated

from langchain_core.tools import ToolException
from pydantic import Field

from langchain_memtools.interop.n8n.runtime.values import text

MAX_LENGTH = 1000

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
_FROM_MATH = "sqrt cbrt exp log log2 log10 floor ceil trunc pow hypot sin cos tan asin acos atan atan2 sinh cosh tanh"
_FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in _FROM_MATH.split()},
    "ln": math.log,
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda value: math.floor(value + 0.5),
}


def calculator(input: Annotated[str, Field(description="An arithmetic expression, such as (2 + 3) * 4^2")]) -> str:
    if len(input) > MAX_LENGTH:
        raise ToolException(f"The expression is longer than {MAX_LENGTH} characters.")
    try:
        return text(_value(ast.parse(input.strip().replace("^", "**"), mode="eval").body))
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
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS:
            return float(_FUNCTIONS[name](*map(_value, arguments)))
    raise ValueError(f"only numbers, + - * / % ^ and {', '.join(_FUNCTIONS)} are allowed")

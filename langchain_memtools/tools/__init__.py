"""The tools through which a model uses its memory. The developer sets safety and limits; the model supplies data."""

from langchain_memtools.tools.evidence import RecallMessagesTool, SourcesTool, ViewTool
from langchain_memtools.tools.reading import LookupTool, RecallTool
from langchain_memtools.tools.toolkit import MemoryToolkit
from langchain_memtools.tools.writing import ForgetSimilarTool, ForgetTool, RememberTool

__all__ = [
    "ForgetSimilarTool",
    "ForgetTool",
    "LookupTool",
    "MemoryToolkit",
    "RecallMessagesTool",
    "RecallTool",
    "RememberTool",
    "SourcesTool",
    "ViewTool",
]

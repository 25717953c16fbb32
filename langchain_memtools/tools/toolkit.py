"""The five tools of one collection, made together."""

from langchain_core.tools import BaseTool, BaseToolkit

from langchain_memtools.tools.base import CollectionTool
from langchain_memtools.tools.reading import LookupTool, RecallTool
from langchain_memtools.tools.settings import (
    CollectionSettings,
    ForgetSettings,
    ForgetSimilarSettings,
    LookupSettings,
    RecallSettings,
    RememberSettings,
)
from langchain_memtools.tools.writing import ForgetSimilarTool, ForgetTool, RememberTool

_TOOLS: tuple[type[CollectionTool], ...] = (RememberTool, RecallTool, ForgetTool, ForgetSimilarTool, LookupTool)


class MemoryToolkit(
    CollectionSettings,
    RememberSettings,
    RecallSettings,
    ForgetSettings,
    ForgetSimilarSettings,
    LookupSettings,
    BaseToolkit,
):
    """Takes the settings of all five tools, and hands each its own."""

    def get_tools(self) -> list[BaseTool]:
        """Remember, recall, forget, forget_similar and lookup; only recall and lookup where writing is not allowed."""
        return [
            tool(**{setting: getattr(self, setting) for setting in self.model_fields_set & tool.model_fields.keys()})
            for tool in _TOOLS
            if self.may_write or not tool.writes
        ]

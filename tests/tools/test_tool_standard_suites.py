"""LangChain's standard suites, on each tool."""

import pytest
from langchain_core.messages import HumanMessage
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests

from langchain_memtools import MemoryStore, tools
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel

EXAMPLES = {
    tools.RememberTool: {"content": "Likes jam", "metadata": {"topic": "food"}},
    tools.RecallTool: {"query": "tea"},
    tools.ForgetTool: {"id": "tea"},
    tools.ForgetSimilarTool: {"concept": "Likes tea"},
    tools.LookupTool: {"id": "tea"},
    tools.RecallMessagesTool: {"query": "tea"},
    tools.SourcesTool: {"id": "tea"},
    tools.ViewTool: {},
}


class OnEachTool:
    @pytest.fixture(autouse=True, params=EXAMPLES, ids=lambda tool: tool.__name__)
    def _filled_store(self, request):
        with MemoryStore(":memory:", embeddings=WordEmbeddings(), model=ScriptedModel([])) as self.store:
            self.store.user("ann").remember("Likes tea", id="tea")
            self.store.user("ann").session("s1").add_messages([HumanMessage("I like tea")])
            self.store.views.create("profile")
            self.tool_class = request.param
            yield

    @property
    def tool_constructor(self):
        return self.tool_class

    @property
    def tool_constructor_params(self):
        view = {"view": "profile"} if self.tool_class is tools.ViewTool else {}
        return {"store": self.store, "user_id": "ann", **view}

    @property
    def tool_invoke_params_example(self):
        return EXAMPLES[self.tool_class]


class TestUnit(OnEachTool, ToolsUnitTests):
    pass


class TestIntegration(OnEachTool, ToolsIntegrationTests):
    pass

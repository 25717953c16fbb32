"""The strict servers and checks refuse what they claim to, or passing them would show nothing."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from testkit.agents import exchange, poll
from testkit.provider_bedrock import BedrockServer
from testkit.provider_files import photo
from testkit.provider_gemini import GeminiServer
from testkit.provider_mistral import MistralServer
from testkit.provider_responses import ResponsesServer
from testkit.provider_thinking import ThinkingModel
from testkit.providers import AnthropicServer, OpenAIServer
from testkit.validity import assert_accepted_everywhere

USER = HumanMessage("Hi")


def reply(*blocks):
    return AIMessage([*blocks, {"type": "text", "text": "Hello"}])


@pytest.mark.parametrize(
    ("kind", "messages", "problem"),
    [
        (OpenAIServer, [USER, reply({"type": "redacted_thinking", "data": "x"}), USER], "unexpected content type"),
        (OpenAIServer, [USER, *exchange("x" * 41), AIMessage("ok"), USER], "id is too long"),
        (OpenAIServer, [HumanMessage("Hi", name="Ann Lee")], "invalid message name"),
        (ResponsesServer, [USER, reply({"type": "reasoning", "id": "rs_1", "summary": []}), USER], "not found"),
        (AnthropicServer, [USER, reply({"type": "thinking", "thinking": "Hm"}), USER], "needs its signature"),
        (AnthropicServer, [USER, reply({"type": "web_search_call", "id": "ws_1"}), USER], "unexpected content type"),
        (GeminiServer, [USER, AIMessage("ok"), *exchange("a")], "must follow the user"),
        (BedrockServer, [USER, *exchange("a"), USER], "text and tool results"),
        (MistralServer, [USER, *exchange("a"), USER], "'user' after 'tool'"),
        (MistralServer, [USER, USER], "must alternate"),
    ],
)
def test_what_a_server_refuses_the_shared_check_refuses(kind, messages, problem):
    with kind() as server, pytest.raises(Exception, match=problem):
        server.chat_model().bind_tools([poll]).invoke(messages)
    with pytest.raises(AssertionError, match="Invalid message list"):
        assert_accepted_everywhere(messages)


def test_the_shared_check_refuses_a_request_that_is_too_large():
    with pytest.raises(AssertionError, match="20 MB"):
        assert_accepted_everywhere([HumanMessage([photo(8)] * 2)])


@pytest.mark.parametrize("kind", [AnthropicServer, BedrockServer, None])
def test_thinking_is_bound_to_its_prompt_and_may_leave_from_the_oldest_on(kind):
    script = [exchange(id)[0] for id in "abc"] + ["ok"] * 2
    with (kind or AnthropicServer)() as server:
        server.thinks = True
        server.script(script)
        model = (server.chat_model() if kind else ThinkingModel(script)).bind_tools([poll])
        messages = [USER]
        for id in "abc":
            messages += [model.invoke(messages), exchange(id)[1]]

        def unthinking(place):
            thoughtless = messages[place].model_copy(update={"content": messages[place].content[1:]})
            return [*messages[:place], thoughtless, *messages[place + 1 :]]

        assert model.invoke(messages).text == model.invoke(unthinking(1)).text == "ok"
        for changed in ([SystemMessage("New."), *messages], [HumanMessage("Bye"), *messages[1:]], unthinking(3)):
            with pytest.raises(Exception, match="different conversation"):
                model.invoke(changed)

"""What a ported agent sends, remembers and returns."""

import json

import pytest

from langchain_memtools import MemoryStore
from langchain_memtools.errors import InvalidInput
from testkit.models import ScriptedModel, calls
from testkit.workflows import ITEM, agent, ask, export, load, node, step, tools_of


@pytest.fixture
def store():
    with MemoryStore(":memory:") as store:
        yield store


def memory(key=None, kind="memoryBufferWindow", version=1.3, name="Memory", **parameters):
    custom = {} if key is None else {"sessionIdType": "customKey", "sessionKey": key}
    return node(kind, name, version, **custom, **parameters)


def hazards(program):
    return "\n".join(map(str, program.ported.report.hazards))


@pytest.mark.parametrize("kind", ["memoryBufferWindow", "memoryPostgresChat", "memoryRedisChat", "memoryMongoDbChat"])
def test_a_store_replaces_any_memory_and_keeps_sessions_apart(kind, store):
    program = load(export(agent(memory(kind=kind))))
    assert program.run(ITEM, model=ScriptedModel(["Noted."]), store=store) == {"output": "Noted."}
    assert ask(program, {**ITEM, "chatInput": "Again"}, store) == ["Hello", "Noted.", "Again"]
    assert ask(program, {**ITEM, "sessionId": "s2"}, store) == ["Hello"]


def test_without_a_store_a_database_is_named_by_its_variable(monkeypatch):
    monkeypatch.delenv("N8N_POSTGRES_URL", raising=False)
    with pytest.raises(InvalidInput, match="N8N_POSTGRES_URL"):
        ask(load(export(agent(memory(kind="memoryPostgresChat")))))


def test_an_agent_with_no_memory_node_remembers_nothing(store):
    program = load(export(agent()))
    assert ask(program, store=store) == ask(program, store=store) == ask(program, {"chatInput": "Hello"}) == ["Hello"]


@pytest.mark.parametrize(
    ("node", "remembered"),
    [
        (memory(), 10),
        (memory(contextWindowLength=2), 4),
        (memory(contextWindowLength="={{ 1 }}"), 2),
        (memory(contextWindowLength="={{ $json.window }}"), 6),
        (memory(contextWindowLength=0), 14),
        (memory(kind="memoryPostgresChat", version=1), 14),
    ],
)
def test_the_window_counts_as_in_n8n(node, remembered, store):
    program = load(export(agent(node)))
    sent = [ask(program, {**ITEM, "window": 3}, store) for _ in range(8)]
    assert len(sent[-1]) == remembered + 1


@pytest.mark.parametrize(
    ("key", "item", "session"),
    [
        ("={{ $json.chat.id }}", {"chat": {"id": 42}}, "42"),
        ("=tg_{{ $json.chat.id }}", {"chat": {"id": 42}}, "tg_42"),
        ("=tg_{{ $json.chat.id }}", {}, "s1"),
        ("={{ 'tg_' + $json.chat.id }}", {}, "s1"),
        ("={{ $json.vip ? 'vip_' + $json.id : 'guest_' + $json.id }}", {"vip": True}, "s1"),
        ("={{ $json.email.toLowerCase() }}", {}, "s1"),
        ("={{ $json.user || 'anonymous' }}", {}, "s1"),
        ("={{ $('Hook').item.json.body.user }}", {"body": {"user": "ann"}}, "ann"),
        ("={{ $('Find user').item.json.id }}", {"id": "a product"}, "s1"),
        ("={{ $('Find user').item.json.id }}", {"$nodes": {"Find user": {"id": 7}}}, "7"),
    ],
)
def test_a_key_with_a_missing_part_is_the_session_id_and_never_what_is_left(key, item, session, store):
    line = step("code", "Code", step("postgres", "Find user", step("webhook", "Hook")))
    ask(load(export(agent(memory(key), line))), {**ITEM, **item}, store)
    assert len(store.session(session).transcript()) == 2


@pytest.mark.parametrize("item", [{}, {"sessionId": ""}, {"user": {"id": 1}}])
def test_an_item_with_no_usable_key_is_refused(item):
    with pytest.raises(InvalidInput, match="session key"):
        ask(load(export(agent(memory("=user_{{ $json.user }}")))), {"chatInput": "Hello", **item})


@pytest.mark.parametrize(
    ("node", "warning"),
    [
        (memory("everyone"), "one constant, so all users share"),
        (memory("{{ $json.user }}"), "one constant, so all users share"),
        (memory(version=1), "one constant, so all users share"),
        (memory("={{ $now.toISODate() }}"), "all users share"),
        (memory("={{ $json.user ?? 'guest' }}"), 'all share the key "guest"'),
        (memory("={{ $json.isGroup ? 'group' : $json.user }}"), 'all share the key "group"'),
        (memory("={{ $json.body.message }}"), "the message's text"),
        (memory("={{ $execution.id }}"), "new on every run"),
    ],
)
def test_keys_that_mix_users_or_forget_them_are_reported(node, warning):
    assert warning in hazards(load(export(agent(node))))


def test_a_key_of_each_user_is_no_hazard():
    assert hazards(load(export(agent(memory("={{ $json.user }}", "memoryPostgresChat"))))) == ""


def test_the_users_words_fall_back_on_chat_input():
    text = "=Caller {{ $json.body.phone }} says: {{ $json.body.utterance }}"
    program = load(export(agent(promptType="define", text=text)))
    assert ask(program, {**ITEM, "body": {"phone": 5, "utterance": "Hi"}}) == ["Caller 5 says: Hi"]
    assert ask(program) == ["Caller  says: Hello"]
    with pytest.raises(InvalidInput, match="chatInput"):
        ask(load(export(agent())), {"sessionId": "s1"})


def test_defaults_follow_the_agents_version():
    assert ask(load(export(agent(version=1.7)))) == ["You are a helpful assistant", "Hello"]
    assert ask(load(export(agent(version=1.9)))) == ["Hello"]
    assert ask(load(export(agent(version=1.1))), {"chat_input": "Old"})[-1] == "Old"


def test_the_iteration_limit_holds():
    program = load(export(agent(node("toolThink", "Think", 1.1), options={"maxIterations": 3})))
    model = ScriptedModel(lambda messages: calls("Think", input="more"))
    program.run(ITEM, model=model)
    assert sum(message.type == "tool" for message in model.requests[-1]) == 3


@pytest.mark.parametrize(("version", "types"), [(2.2, "human ai"), (3, "human ai tool ai")])
def test_tool_calls_are_kept_by_the_versions_that_keep_them(version, types, store):
    program = load(export(agent(memory(), node("toolCalculator", "Calculator"), version=version)))
    program.run(ITEM, model=ScriptedModel([calls("Calculator", input="2+2"), "Four."]), store=store)
    assert [message.type for message in store.session("s1").transcript()] == types.split()


def test_the_model_and_its_options_reach_the_provider(openai_server):
    options = {"temperature": 0.2, "topP": 0.9, "maxTokens": -1, "timeout": 1500, "unheardOf": 1}
    chosen = node("lmChatOpenAi", "GPT", 1.2, model={"__rl": True, "value": "gpt-4o"}, options=options)
    program = load(export(agent(chosen)))
    assert program.run(ITEM) == {"output": "OK."}
    sent = {key: value for key, value in openai_server.requests[0].items() if key not in ("messages", "stream")}
    assert sent == {"model": "gpt-4o", "temperature": 0.2, "top_p": 0.9}
    assert program.gpt().request_timeout == 1.5
    assert "unheardOf is not carried over" in hazards(program)


def test_the_fallback_model_answers_when_the_first_fails(openai_server, anthropic_server):
    openai_server.script([RuntimeError("down")])
    anthropic_server.script(["From the fallback."])
    first = node("lmChatOpenAi", "GPT", model="gpt-4o", options={"maxRetries": 0})
    second = node("lmChatAnthropic", "Claude", model="claude-sonnet-4-5", options={"maxTokensToSample": 99})
    assert load(export(agent(first, second, needsFallback=True))).run(ITEM) == {"output": "From the fallback."}
    assert anthropic_server.requests[0]["max_tokens"] == 99


def structured(**parameters):
    parser = node("outputParserStructured", "Parser", 1.3, **parameters)
    return load(export(agent(memory(), node("outputParserAutofixing", "Fixer", 1, parser), hasOutputParser=True)))


def test_a_structured_answer_is_checked_returned_and_remembered(store):
    program = structured(jsonSchemaExample='{"team name": "sales", urgent: true, /* as people type it */}')
    answer = {"team name": "billing", "urgent": False}
    replies = [calls("format_final_json_response", **each) for each in ({**answer, "urgent": "no"}, answer)]
    model = ScriptedModel(replies)
    assert program.run(ITEM, model=model, store=store) == {"output": answer}
    assert "does not fit the schema at $.urgent" in model.requests[1][-1].text
    assert json.loads(ask(program, store=store)[1]) == {"output": answer}


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        (calls("format_final_json_response", output=[1, 2]), [1, 2]),
        ("```json\n[3]\n```", [3]),
        ("I cannot say.", "I cannot say."),
    ],
)
def test_a_schema_may_be_a_list_and_a_model_may_answer_in_text(reply, output):
    program = structured(schemaType="manual", inputSchema='{"type": "array", "items": {"type": "number"}}')
    assert program.run(ITEM, model=ScriptedModel([reply])) == {"output": output}


@pytest.mark.parametrize("example", [{"team": "sales"}, {"team name": "sales"}, {"output": "sales"}])
def test_a_provider_accepts_the_schema_whatever_its_keys(example, anthropic_server):
    arguments = {"output": example} if "team name" in example else example
    anthropic_server.script([calls("format_final_json_response", **arguments)])
    program = structured(jsonSchemaExample=json.dumps(example))
    assert program.run(ITEM, model=anthropic_server.chat_model()) == {"output": example}


def test_a_parser_counts_only_when_it_is_switched_on():
    assert tools_of(load(export(agent(node("outputParserStructured", "Parser", 1.2))))) == {}


def test_a_sub_agent_has_its_own_prompt_and_conversation(store):
    writer = node(
        "agentTool",
        "Writer",
        2.2,
        node("lmChatOpenAi", "Writer model"),
        memory(name="Writer memory"),
        text="={{ $fromAI('brief') }}",
        options={"systemMessage": "=Write in a {{ $fromAI('tone', '', 'string', 'plain') }} tone."},
    )
    program = load(export(agent(memory(), writer)))
    for brief in ("A poem", "Shorter"):
        model = ScriptedModel([calls("Writer", brief=brief), "Roses.", "Here it is."])
        assert program.run(ITEM, model=model, store=store) == {"output": "Here it is."}
    assert [message.text for message in model.requests[1]] == ["Write in a plain tone.", "A poem", "Roses.", "Shorter"]
    assert model.requests[2][-1].text == "Roses."
    assert [message.text for message in store.session("s1").transcript()] == ["Hello", "Here it is."] * 2


def test_an_agent_among_its_own_tools_is_left_to_fill_in():
    source = export(agent(node("agentTool", "Loop", 2.2, node("lmChatOpenAi", "Loop model"))))
    source["connections"]["Loop"]["ai_tool"][0].append({"node": "Loop"})
    assert "among its own tools" in str(load(source).ported.report.todo[0])


def test_run_is_the_agent_with_memory_and_each_other_has_its_own_function():
    program = load(export(agent(name="Summarise", options={"systemMessage": "Sum up."}), agent(memory(), name="Chat")))
    assert ask(program) == ["Hello"]
    model = ScriptedModel(["Short."])
    assert program.run_summarise(ITEM, model=model) == {"output": "Short."}
    assert model.requests[0][0].text == "Sum up."


@pytest.mark.parametrize(
    "key",
    ["$json.user ? $json.user : 'guest'", "$if($json.user, $json.user, 'guest')", "$ifEmpty($json.user, 'guest')"],
)
def test_a_constant_default_key_does_not_mix_sessions_however_it_is_written(key, store):
    program = load(export(agent(memory(f"={{{{ {key} }}}}"))))
    ask(program, {"chatInput": "My secret", "sessionId": "ann"}, store)
    assert ask(program, {"chatInput": "Hello", "sessionId": "bob"}, store) == ["Hello"]


def test_a_number_that_the_item_lacks_is_the_nodes_default(store):
    limits = {"maxIterations": "={{ $json.steps }}"}
    program = load(export(agent(memory(contextWindowLength="={{ $json.window }}"), options=limits)))
    for _ in range(7):
        sent = ask(program, store=store)
    assert len(sent) <= 11
    assert len(ask(program, {**ITEM, "window": "1"}, store)) <= 3


def test_an_agent_fed_by_another_is_not_told_that_it_is_unported():
    program = load(export(agent(agent(name="Writer"), name="Editor")))
    assert 'Editor: its item comes from "Writer": pass what that node gave' in hazards(program)

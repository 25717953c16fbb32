"""Random turns, failures, edits, forks, guardrails and changes of model, against a plain list of what the user sees."""

import random
import re

import pytest
from langchain.agents.middleware import after_model
from langchain_core.messages import AIMessage

from langchain_memtools import Everything, Selective, Summary, Window
from testkit.adapters import program
from testkit.agents import all_text, reserve, texts
from testkit.models import ScriptedModel, calls
from testkit.provider_thinking import ThinkingModel
from testkit.validity import assert_accepted_everywhere

STRATEGIES = {
    "default": lambda: None,
    "everything": Everything,
    "window": lambda: Window(turns=2),
    "selective": lambda: Selective(window=Window(turns=3)),
    # Its summary names every message that it was made from.
    "summary": lambda: Summary(ScriptedModel(lambda request: " ".join(names(request[-1:]))), keep=Window(turns=1)),
}


def names(messages):
    return re.findall(r"\b(?:question|answer|blocked)\d+", all_text(messages))


@after_model
def guardrail(state, runtime):
    if "blocked" in state["messages"][-1].text:
        raise PermissionError


def searching(text):
    blocks = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}},
        {"type": "text", "text": text},
    ]
    return AIMessage(blocks, name="Weather Agent")


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("seed", range(2))
def test_every_request_is_accepted_and_holds_only_the_current_branch(memory_store, chat, seed, strategy, threads):
    dice, script, chosen = random.Random(f"{seed} {strategy} {threads}"), [], STRATEGIES[strategy]()
    models = [kind(lambda request: script.pop(0)) for kind in (ThinkingModel, ScriptedModel)]
    options = {"strategy": chosen, "middleware": [guardrail], "threads": threads, "recall": True}
    programs = [program("agent", memory_store, model, [reserve], **options) for model in models]
    programs[1].runnable.checkpointer = programs[0].runnable.checkpointer
    branch, ends = [], []

    for number in range(25):
        question, answer, given = f"question{number} about rooms", f"answer{number}", []
        asked = [event for event in chat.events() if event.message.type == "human" and not event.unanswered]
        move = dice.choice(["go on", "go on", "rewind", "resend", "switch"])
        if move in ("rewind", "resend") and asked:
            back = dice.choice(asked)
            ends.append((chat.events()[-1].id, branch))
            branch = branch[: branch.index(*names([back.message]))]
            if move == "resend" and not threads and branch and branch[-1].startswith("answer"):
                given = [("ai", name) if "answer" in name else ("human", f"{name} about rooms") for name in branch]
            else:
                chat.rewind(back.id)
        elif move == "switch" and ends:
            chat.switch(dice.choice(ends)[0])
            branch = names([event.message for event in chat.events() if not event.unanswered])
            assert all(name.startswith("question") or branch[n - 1][8:] == name[6:] for n, name in enumerate(branch))

        which, uses_tool = dice.randrange(2), dice.random() < 0.4
        ending = dice.choice([answer, answer, answer, OSError("down"), f"blocked{number}"])
        script[:] = [calls("reserve", room="B2")] * uses_tool + [
            searching(answer) if which and ending == answer else ending
        ]
        seen = len(models[which].requests)
        try:
            programs[which].say([*given, ("human", question)])
        except OSError:  # PermissionError is one too
            assert ending != answer
        for request in models[which].requests[seen:]:
            assert_accepted_everywhere(request)
            assert set(names(request)) <= {*branch, f"question{number}"}
            if strategy in ("everything", "summary", "default"):
                assert set(names(request)) == {*branch, f"question{number}"}
        branch = [
            *branch,
            *([f"question{number}"] if uses_tool or ending == answer else []),
            *[answer] * (ending == answer),
        ]
        assert names([event.message for event in chat.events() if not event.unanswered]) == branch
        memory_store.flush()
    assert not any("blocked" in text for text in texts(chat.transcript()))

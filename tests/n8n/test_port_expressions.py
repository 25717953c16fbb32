"""Expressions, seen as the system prompt that they give."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from langchain_memtools.n8n import runtime
from testkit.workflows import ITEM, agent, ask, export, load, ruff_complaints, step

DATA = {
    **ITEM,
    "name": " Ann Lee ",
    "n": 3,
    "zero": 0,
    "vip": True,
    "a b": {"c.d": "dotted"},
    "order": {"lines": [{"sku": "tea", "price": 2.5}, {"sku": "cup", "price": 4.0}]},
    "$nodes": {"Lookup": [{"plan": "gold"}, {"plan": "free"}]},
}


def prompted(prompt, *inputs, **fields):
    return load(export(agent(*inputs, options={"systemMessage": prompt}), **fields))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("$json.order.lines[1].sku", "cup"),
        ('$json["a b"]["c.d"]', "dotted"),
        ("$json.order.lines[$json.zero].price", "2.5"),
        ("$json.order.lines[1].price", "4"),
        ("$json.absent?.deeper", ""),
        ("$json.zero ?? 'none'", "0"),
        ("$json.absent || $json.zero || 'none'", "none"),
        ("$json.vip && $json.n > 2 ? 'big' : 'small'", "big"),
        ("($json.zero ? 'a' : '') || 'b'", "b"),
        ("!$json.vip", "false"),
        ("$json.n == '3'", "true"),
        ("$json.n === '3'", "false"),
        ("$json.absent !== undefined", "false"),
        ("$json.n + 1 + ' left'", "4 left"),
        ("'#' + $json.n + 1", "#31"),
        ("($json.n + 1) * 2 - -1", "9"),
        ("`${$json.name.trim().toUpperCase()}\\u0021 \\ud83d\\ude00`", "ANN LEE! 😀"),
        ("$json.name.trim().split(' ')[1].slice(0, 2)", "Le"),
        ("$json.order.lines.length", "2"),
        ("$json.order.lines.filter(l => l.price > 3).map((l) => l.sku + '!').join(', ')", "cup!"),
        ("JSON.stringify($json.order.lines[0])", '{"sku":"tea","price":2.5}'),
        ("JSON.stringify({a: {b: $json.n}}, null, 1)", '{\n "a": {\n  "b": 3\n }\n}'),
        ("Array.isArray($json.order.lines) && Object.keys($json.order).join()", "lines"),
        ("JSON.stringify({n: Number($json.name), s: 'NaN'})", '{"n":null,"s":"NaN"}'),
        ("JSON.parse('[7]')[0]", "7"),
        ("parseInt('12px') || 1", "12"),
        ("[Math.round(2.5), Math.floor(-2.5), Math.ceil(2.5), $json.n / 2].join()", "3,-3,3,1.5"),
        ("[Math.round($json.absent), Math.floor($json.name), Math.ceil($json.absent)].join()", "NaN,NaN,NaN"),
        ("[$json.n / $json.zero, -1 / 0, $json.zero / $json.zero].join()", "Infinity,-Infinity,NaN"),
        ("[[].includes(3), [3].includes($json.n), 'a3'.includes(3)].join()", "false,true,true"),
        ("$json.name.includes($json.absent) || $json.absent?.includes(3)", "false"),
        ("$json.name.slice($json.absent, $json.n / 2 + 1) + $json.name.substring(5, 7.5)", " ALe"),
        ("$input.first().json.n + $input.item.json.n", "6"),
        ("$('Lookup').item.json.plan", "gold"),
        ("$('Lookup').last().json.plan", "free"),
        ('$node["Lookup"].json.plan', "gold"),
        ("$('Lookup').all().map(i => i.json.plan).join()", "gold,free"),
        ("$('Trigger').first().json.sessionId /* why */", "s1"),
        ("$workflow.name", "Shop"),
    ],
)
def test_common_expressions_become_python(expression, expected):
    program = prompted(f"=<{{{{ {expression} }}}}>", name="Shop")
    assert ask(program, DATA)[0] == f"<{expected}>"
    assert program.ported.report.todo == []
    assert ruff_complaints(program.ported.code) == ""


def test_dates_are_in_the_workflows_zone(monkeypatch):
    monkeypatch.setattr(runtime, "now", lambda zone: datetime(2026, 3, 1, 23, 5, tzinfo=ZoneInfo(zone)))
    slots = [
        "$now",
        "$now.format(\"cccc d LLLL yyyy 'at' h:mm a\")",
        "$now.setZone('Asia/Tokyo').toFormat('yyyy-MM-dd HH:mm')",
        "$now.plus({days: 1}).minus(2, 'weeks').toISODate()",
        "new Date().toISOString()",
        "$now.weekdayLong + $now.year",
    ]
    program = prompted("=" + "|".join(f"{{{{ {slot} }}}}" for slot in slots), settings={"timezone": "Europe/Paris"})
    assert ask(program)[0].split("|") == [
        "2026-03-01T23:05:00.000+01:00",
        "Sunday 1 March 2026 at 11:05 PM",
        "2026-03-02 07:05",
        "2026-02-16",
        "2026-03-01T22:05:00.000Z",
        "Sunday2026",
    ]


def test_without_the_equals_sign_braces_are_text_and_that_is_reported():
    program = prompted("Hello {{ $json.name }}")
    assert ask(program, DATA)[0] == "Hello {{ $json.name }}"
    assert 'no leading "="' in program.ported.report.hazards[0].text


def test_a_value_is_never_read_as_a_template():
    program = prompted('=Reply as {"to": "{name}"} to the customer called {{ $json.name }}, order {{ $json.id }}')
    sent = ask(program, {**ITEM, "name": "{{ id }}", "id": 7})[0]
    assert sent == 'Reply as {"to": "{name}"} to the customer called {{ id }}, order 7'


def test_a_missing_field_leaves_a_gap_and_a_warning(caplog):
    program = prompted("=You are talking to a customer of the shop whose name is {{ $json.name }}.")
    assert ask(program)[0].endswith("name is .")
    assert "no value for name" in caplog.text


def test_constants_of_a_set_node_are_known():
    assignments = {"assignments": [{"name": "shop", "value": "Acme", "type": "string"}]}
    settings = step("set", "Settings", assignments=assignments)
    far = prompted("={{ $('Settings').item.json.shop }}", step("code", "Code", settings))
    assert ask(far, {**ITEM, "shop": "Other"})[0] == "Acme"
    near = prompted("={{ $json.shop }}", settings)
    assert (ask(near)[0], ask(near, {**ITEM, "shop": "Other"})[0]) == ("Acme", "Other")


@pytest.mark.parametrize(
    "expression",
    [
        "$json.lines.reduce((sum, line) => sum + line.price, 0)",
        "(() => { return 1 })()",
        "$json.name.replace(/a/g, '')",
        "$now.toFormat('kkkk')",
        "$fromAI('outside_a_tool')",
        "__import__('os').getcwd()",
        "not javascript at all",
        "(" * 2000 + "1" + ")" * 2000,
    ],
    ids=range(8),
)
def test_anything_else_is_a_named_function_that_fails_until_it_is_filled_in(expression):
    program = prompted(f"=Total: {{{{ {expression} }}}}")
    assert [note.text.split(":")[0] for note in program.ported.report.todo] == ["fill in agent_prompt()"]
    assert ruff_complaints(program.ported.code) == ""
    with pytest.raises(NotImplementedError, match=r"Fill in agent_prompt\(\) for the n8n node 'Agent'"):
        ask(program, DATA)
    program.agent_prompt = lambda item: item["n"]
    assert ask(program, DATA)[0] == "Total: 3"

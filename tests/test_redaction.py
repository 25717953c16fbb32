"""Known shapes of secret are masked, and ordinary text is not."""

import pytest

from langchain_memtools.redaction import masked

NOISE = "a1B2c3D4" * 5  # joined to its prefix at run time, so that no scanner takes this file for a leak


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Why the 401? It uses OPENAI_API_KEY={} as before.", f"sk-proj-{NOISE}_-{NOISE}"),
        ("鍵は{}です", f"sk-ant-api03-{NOISE}"),
        ("push with {}, please", f"ghp_{NOISE}"),
        ("id {}.", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("aws_secret_access_key = {}", f"wJalr/{NOISE}"),
        ("curl -H 'Authorization: Bearer {}' localhost", NOISE),
        ("cookie {} expired", f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}"),
        ("postgresql://app:{}@db:5432/app", "p@ssword"),
        ('{{"password": "{}", "user": "ann"}}', "hunter2hunter2"),
        ("My password is {}.", "Tr0ub4dor&3"),
        ("Mein Passwort ist {}.", "Tr0ub4dor&3"),
        ("Mi contraseña es {}", "Tr0ub4dor&3"),
        ("我的密码是{}", "Tr0ub4dor&3"),
        ("DB_PASSWORD='{}' ./run", "correct horse"),
        ("password   = {}", "hunter2hunter2"),
        (r'"{{\"api_key\": \"{}\"}}"', NOISE),
        (r'{{"stdout": "keys:\n{}\n"}}', f"sk-ant-api03-{NOISE}"),
        ("/login?next=key%3D{}", f"ghp_{NOISE}"),
        ("Here:\n{}\nWhy is it refused?", f"-----BEGIN RSA PRIVATE KEY-----\n{NOISE}\n-----END RSA PRIVATE KEY-----"),
        ("Cut short: {}", f"-----BEGIN PRIVATE KEY-----\n{NOISE}"),
    ],
)
def test_a_secret_is_masked_and_the_rest_is_kept(text, secret):
    assert masked(text.format(secret)) == text.format("[secret]")


@pytest.mark.parametrize(
    "text",
    [
        "The spare key is under the blue flowerpot, and the gate code is 4821.",
        "My password is forgotten. The secret is patience. Next token: 20240301",
        "Use sk-learn-compatible-estimators-only and a task-management-system-2024-edition.",
        "Commit 9fceb02d0ae598e95dc970b74767f19372d61af8, order 550e8400-e29b-41d4-a716-446655440000",
        "api_key=os.environ['OPENAI_API_KEY'], max_tokens=1000, see https://example.com:8080/a@b",
        "input('Password: ') or getpass('Password:', stream='stderr'); password = '${DB_PASSWORD}'",
        "Mein Passwort ist abgelaufen.",
        "The bearer responsibilities are listed.",
        "",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert masked(text) == text


def test_a_part_of_a_text_holds_no_part_of_a_secret_or_of_what_is_withheld():
    text = f"One. Use sk-{NOISE} now. Two."
    assert (masked(text, 0, 20), masked(text, 20)) == ("One. Use [secret]", "[secret] now. Two.")
    assert masked(text, withheld=[(5, len(text) - 5)]) == "One. […] Two."
    assert masked(text, 0, 4, withheld=[(5, 9)]) == "One."

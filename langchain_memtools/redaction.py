"""Masks known shapes of secret in text that leaves its conversation: what is recalled, embedded or extracted from."""

import re
from collections.abc import Iterable

Span = tuple[int, int]
_MASK, _GAP = "[secret]", "[…]"

# Tokens that their issuer marks with a prefix.
_TOKENS = (
    r"sk-(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}",  # OpenAI, Anthropic and others
    r"(?:[sr]k_(?:live|test)|whsec)_\w{16,}",  # Stripe
    r"(?:gh[pousr]|github_pat|hf|gsk|npm|lsv2|sbp|sb_secret|dop_v1|pcsk|shpat)_(?=\w{0,200}[\dA-Z])\w{20,}",
    r"(?:glpat|xox[a-z]|xapp|xai|pplx|tvly|pypi|GOCSPX)-(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}",
    r"(?:AKIA|ASIA)[A-Z\d]{16}\b",  # AWS
    r"(?:AIza|ya29\.)[\w-]{30,}",  # Google
    r"SG\.[\w-]{16,}\.[\w-]{16,}",  # SendGrid
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",  # a JSON Web Token
)
_PASSWORD = (
    "password",
    "passwd",
    "passphrase",
    "passwort",
    "mot de passe",
    "contraseña",
    "senha",
    "密码",
    "パスワード",
)
_NAME = rf"(?:(?:api|access|secret|private|account)[ _-]?key|secret|token|{'|'.join(_PASSWORD)})"
_NAME_HINTS = ("key", "secret", "token", *_PASSWORD)
_EQUALS = r"(?:\\?[\"'])?[ \t]{0,40}[=:：][ \t]{0,40}"
_IS = r"(?: (?:is|ist|est?|é):? |是 ?)"
# In each pattern, the group is the secret. The words beside it are those of which a text must hold one to match.
_SHAPES = [
    (hints, re.compile(pattern, re.ASCII))
    for hints, pattern in (
        (("-", "_", "akia", "asia", "aiza", "ya29.", "sg.", "eyj"), rf"(?<![\w-])({'|'.join(_TOKENS)})"),
        (("\\", "%"), rf"(?:\\[nrt]|%[\dA-Fa-f]{{2}})({'|'.join(_TOKENS)})"),  # after an escape in JSON or a URL
        (("private key",), r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----(?s:.*?)(?:-----END [A-Z ]+-----|\Z))"),
        (("://",), r"://[^\s:/@]{0,200}:([^\s/]{1,200})@"),
        (("hooks",), r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})"),
        (("bearer", "basic"), r"(?i:\bbearer|authorization\W{1,4}basic) +(?=[a-z]*[\dA-Z_.-])([\w.~+/=-]{16,})"),
        # A value that is given a telling name. It must mix letters with digits or signs, so that prose is left alone.
        (
            _NAME_HINTS,
            rf"(?i:{_NAME}(?:{_EQUALS}|[\"']?{_IS}))(?:\\?[\"'`])?"
            r"(?=[^\s\"'`]{0,200}[A-Za-z])(?=[^\s\"'`]{0,200}(?:\d|[!@#%^*+]\w))([^\s\"'`]{7,}[^\s\"'`.,;)\\])",
        ),
        # A password in quotes is no prose, so it may be any words.
        (_PASSWORD, rf"(?i:{'|'.join(_PASSWORD)}){_EQUALS}[\"'](\w[^\n\"'`]{{5,200}})[\"'](?!\w)"),
    )
]
_HINTS = {hint for hints, _ in _SHAPES for hint in hints}


def _secret_spans(text: str) -> list[Span]:
    lowered = text.lower()
    if not (held := {hint for hint in _HINTS if hint in lowered}):
        return []
    shapes = (shape for hints, shape in _SHAPES if not held.isdisjoint(hints))
    return [match.span(1) for shape in shapes for match in shape.finditer(text)]


def masked(text: str, start: int = 0, end: int | None = None, withheld: Iterable[Span] = ()) -> str:
    """`text[start:end]` without its secrets, and without the `withheld` parts of the text.

    Secrets are looked for in the whole text, since a part of one has no known shape.
    """
    secrets = _secret_spans(text)
    if not secrets and not withheld:
        return text[start:end]
    end = len(text) if end is None else end
    cuts = [(*span, _GAP) for span in withheld] + [(*span, _MASK) for span in secrets]
    pieces: list[str] = []
    position = start
    for first, last, filler in sorted(cuts):
        if first < end and last > position:
            if first >= position or not pieces:
                pieces += [text[position:first], filler]
            position = last
    return "".join([*pieces, text[position:end]])

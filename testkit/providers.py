"""Loopback servers that speak OpenAI's and Anthropic's protocols, so that the real clients can be tested offline.

openai_server.script([calls("search", query="tea"), "Found it."])
create_agent(openai_server.chat_model(), [search]).invoke(...)
assert openai_server.requests[1]["messages"][-1]["role"] == "tool"
"""

import base64
import json
import struct
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import tiktoken
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI, OpenAIEmbeddings

from testkit import provider_rules
from testkit.embeddings import WordEmbeddings
from testkit.models import Reply, Script, halves, words
from testkit.process import HOST
from testkit.provider_rules import HttpError, Json

API_KEY = "not-a-real-key"

# Stands in for tiktoken's vocabularies, which are downloads. One token is one byte, so the server can read tokens back.
BYTE_TOKENS = tiktoken.Encoding(
    "bytes", pat_str=r"[\s\S]", mergeable_ranks={bytes([byte]): byte for byte in range(256)}, special_tokens={}
)

Response = Json | list[str]  # a body, or server-sent events


class Provider:
    """Serves inside a `with` block. `requests` holds each chat request's body, `refusals` each 400's reason.

    Set `thinks` for replies that begin with signed reasoning, and `searches` for the blocks of a built-in web search.
    """

    routes: dict[str, Callable[[Json], Response]]  # by the end of the path
    thinks = False
    searches = False
    model_in_path = False

    def __init__(self) -> None:
        self.requests: list[Json] = []
        self.refusals: list[str] = []
        self.script(lambda body: "OK.")

    def script(self, replies: Iterable[Reply] | Callable[[Json], Reply]) -> None:
        """As for `ScriptedModel`, but a function is given the request's body. Until scripted, every reply is "OK."."""
        self._script = Script(replies)

    def __enter__(self) -> Self:
        self._server = _HttpServer((HOST, 0), _handler(self))
        self.url = f"http://{HOST}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path: str, body: Json) -> tuple[int, Response]:
        try:
            route = next((route for end, route in self.routes.items() if path.endswith(end)), None)
            if route is None:
                raise HttpError(404, f"{path} is not served here")
            provider_rules.require(body.get("model") or self.model_in_path, "model is required")
            return 200, route(body)
        except HttpError as error:
            status, message = error.status, str(error)
        except Exception as error:  # a script that failed: show it to the test, which is the client
            status, message = 500, repr(error)
        if status == 400:
            self.refusals.append(message)
        kind = "invalid_request_error" if status == 400 else "api_error"
        return status, {"type": "error", "message": message, "error": {"type": kind, "message": message}}

    def _reply(self, body: Json, check: Callable[[Json], None]) -> AIMessage:
        self.requests.append(body)
        check(body)
        return self._script.reply_to(body)


class OpenAIServer(Provider):
    """Chat completions and embeddings. Each `HttpError` added to `embedding_failures` fails one embedding request."""

    alternates = False  # as a server does whose model has such a chat template

    def __init__(self) -> None:
        super().__init__()
        self.routes = {"/v1/chat/completions": self._chat, "/v1/embeddings": self._embed}
        self.embedding_requests: list[Json] = []
        self.embedding_failures: deque[HttpError] = deque()

    @property
    def environment(self) -> dict[str, str]:
        """Variables that send "openai:..." models here, in this process or another."""
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": API_KEY}

    def chat_model(self, model: str = "gpt-5-mini", **options: Any) -> ChatOpenAI:
        return ChatOpenAI(model=model, **self._client_options(options))

    def embeddings(self, model: str = "text-embedding-3-small", **options: Any) -> OpenAIEmbeddings:
        return OpenAIEmbeddings(model=model, **self._client_options(options))

    def _client_options(self, options: Json) -> Json:
        return {"base_url": f"{self.url}/v1", "api_key": API_KEY, "max_retries": 0, **options}

    def _check(self, body: Json) -> None:
        provider_rules.check_openai_chat(body)
        if self.alternates:
            provider_rules.check_alternation(body["messages"])

    def _chat(self, body: Json) -> Response:
        reply = self._reply(body, self._check)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 0, "model": body["model"]}
        sent, received = _tokens(body["messages"]), _tokens([reply.text, reply.tool_calls])
        usage = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
        finish = {"index": 0, "finish_reason": "tool_calls" if reply.tool_calls else "stop"}
        if not body.get("stream"):
            message: Json = {"role": "assistant", "content": reply.text}
            if reply.tool_calls:
                tool_calls = [_openai_call(call, json.dumps(call["args"])) for call in reply.tool_calls]
                message |= {"content": reply.text or None, "tool_calls": tool_calls}
            return {**head, "object": "chat.completion", "choices": [{**finish, "message": message}], "usage": usage}
        chunks: list[Json] = [{"choices": [{"index": 0, "delta": delta}]} for delta in _openai_deltas(reply)]
        chunks.append({"choices": [{**finish, "delta": {}}]})
        if body.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
        return [f"data: {event}" for event in [*events, "[DONE]"]]

    def _embed(self, body: Json) -> Response:
        self.embedding_requests.append(body)
        given = body["input"]
        inputs = [given] if isinstance(given, str) or (given and isinstance(given[0], int)) else given
        provider_rules.check_openai_embedding_inputs(inputs)
        if self.embedding_failures:
            raise self.embedding_failures.popleft()
        size = body.get("dimensions") or (3072 if body["model"].endswith("large") else 1536)
        texts = [item if isinstance(item, str) else BYTE_TOKENS.decode(item) for item in inputs]
        vectors: list[Any] = WordEmbeddings(size, body["model"]).embed_documents(texts)
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{size}f", *vector)).decode() for vector in vectors]
        return {
            "object": "list",
            "model": body["model"],
            "data": [{"object": "embedding", "index": i, "embedding": vector} for i, vector in enumerate(vectors)],
            "usage": {"prompt_tokens": _tokens(texts), "total_tokens": _tokens(texts)},
        }


class AnthropicServer(Provider):
    """The Messages API. `cache_reads` holds, for each request, how many of its blocks were read from the cache."""

    def __init__(self) -> None:
        super().__init__()
        self.routes = {"/v1/messages": self._chat}
        self.cache_reads: list[int] = []
        self._cached: set[str] = set()

    @property
    def environment(self) -> dict[str, str]:
        """Variables that send "anthropic:..." models here, in this process or another."""
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": API_KEY}

    def chat_model(self, model: str = "claude-haiku-4-5", **options: Any) -> ChatAnthropic:
        return ChatAnthropic(model=model, **{"base_url": self.url, "api_key": API_KEY, "max_retries": 0, **options})

    def _chat(self, body: Json) -> Response:
        reply = self._reply(body, provider_rules.check_anthropic_messages)
        self._use_cache(provider_rules.anthropic_prompt(body))
        content: list[Json] = []
        if self.thinks:
            signature = provider_rules.check_anthropic_thinking(body).sign()
            content.append({"type": "thinking", "thinking": "Let me see.", "signature": signature})
        if self.searches:
            search = f"srvtoolu_{uuid.uuid4().hex}"
            content.append({"type": "server_tool_use", "id": search, "name": "web_search", "input": {"query": "q"}})
            content.append({"type": "web_search_tool_result", "tool_use_id": search, "content": []})
        content += [{"type": "text", "text": reply.text}] if reply.text else []
        content += [
            {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}
            for call in reply.tool_calls
        ]
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if reply.tool_calls else "end_turn",
            "usage": {"input_tokens": _tokens(body["messages"]), "output_tokens": _tokens(content)},
        }
        if not body.get("stream"):
            return message
        return [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in _anthropic_events(message)]

    def _use_cache(self, blocks: list[Json]) -> None:
        """The cache is written only at a mark, and is searched for up to 20 blocks before each."""
        plain = provider_rules.unmarked(blocks)
        marks = [count for count, block in enumerate(blocks, 1) if "cache_control" in block]
        searched = {count for mark in marks for count in range(max(mark - 19, 1), mark + 1)}
        self.cache_reads.append(max((n for n in searched if json.dumps(plain[:n]) in self._cached), default=0))
        self._cached |= {json.dumps(plain[:mark]) for mark in marks}


def _tokens(value: object) -> int:
    return len(json.dumps(value)) // 4 + 1


def _openai_call(call: Any, arguments: str) -> Json:
    return {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": arguments}}


def _openai_deltas(reply: AIMessage) -> Iterator[Json]:
    yield {"role": "assistant", "content": ""}
    for word in words(reply.text):
        yield {"content": word}
    for index, call in enumerate(reply.tool_calls):
        yield {"tool_calls": [{"index": index, **_openai_call(call, "")}]}
        for piece in halves(json.dumps(call["args"])):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _anthropic_events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            opening = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": word} for word in words(block["text"])]
        elif block["type"] == "thinking":
            opening = {"type": "thinking", "thinking": "", "signature": ""}
            deltas = [{"type": f"{field}_delta", field: block[field]} for field in ("thinking", "signature")]
        elif "input" not in block:
            opening, deltas = block, []
        else:
            opening = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(json.dumps(block["input"]))]
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 512  # the default of 5 drops concurrent conversations


def _handler(provider: Provider) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, response = provider.answer(self.path.partition("?")[0], body)
            streamed = isinstance(response, list)
            payload = "".join(f"{event}\n\n" for event in response) if streamed else json.dumps(response)
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(payload.encode())

        def log_message(self, *_: Any) -> None:
            """Requests are recorded, not printed."""

    return Handler

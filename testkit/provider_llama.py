"""A real llama-server on loopback, with a chat template that needs the user and the assistant to alternate."""

from pathlib import Path

from langchain_openai import ChatOpenAI

from testkit.process import HOST, Server

# ChatML, with the check that the templates of Gemma 3 and Mistral make.
_TEMPLATE = """\
{%- set state = namespace(expected='user') -%}
{%- for message in messages -%}
  {%- if message.role in ['user', 'assistant'] and not message.tool_calls -%}
    {%- if message.role != state.expected -%}{{ raise_exception('Roles must alternate.') }}{%- endif -%}
    {%- set state.expected = 'assistant' if message.role == 'user' else 'user' -%}
  {%- endif -%}
  {{- '<|im_start|>' + message.role + '\\n' + (message.content or '') -}}
  {%- for call in message.tool_calls or [] -%}{{ call.function | tojson }}{%- endfor -%}
  {{- '<|im_end|>\\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\\n' }}{%- endif -%}
"""


class LlamaServer(Server):
    ready_line = "server is listening"
    patience = 300

    def __init__(self, program: str, model: Path) -> None:
        super().__init__()
        self._program, self._model = program, model.resolve()

    def chat_model(self) -> ChatOpenAI:
        address = {"base_url": f"http://{HOST}:{self.port}/v1", "api_key": "unused", "max_retries": 0}
        return ChatOpenAI(model="local", temperature=0, extra_body={"max_tokens": 24}, **address)

    def _prepare(self) -> None:
        (self.directory / "template.jinja").write_text(_TEMPLATE)

    def _command(self) -> list[str | Path]:
        serving = ["--host", HOST, "--port", str(self.port), "--offline", "--parallel", "1", "--ctx-size", "4096"]
        template = ["--jinja", "--chat-template-file", "template.jinja"]
        return [self._program, "--model", self._model, "--threads", "1", *serving, *template]

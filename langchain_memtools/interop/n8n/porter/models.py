"""Chat model and embedding nodes."""

from dataclasses import dataclass

from langchain_memtools.interop.n8n.porter import expressions
from langchain_memtools.interop.n8n.porter.functions import FunctionWriter
from langchain_memtools.interop.n8n.porter.http import safe_url
from langchain_memtools.interop.n8n.porter.program import Function, Program
from langchain_memtools.interop.n8n.porter.source import call, quoted
from langchain_memtools.interop.n8n.porter.workflow import N8nNode


@dataclass(frozen=True)
class Provider:
    name: str
    """As LangChain's `init_chat_model` knows it."""
    package: str
    variables: tuple[str, ...] = ()
    base_url: str | None = None
    """For services that speak OpenAI's API, which is how n8n calls them too."""


_OPENAI = Provider("openai", "langchain-openai", ("OPENAI_API_KEY",))
_AZURE = Provider(
    "azure_openai", "langchain-openai", ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "OPENAI_API_VERSION")
)
_GEMINI = Provider("google_genai", "langchain-google-genai", ("GOOGLE_API_KEY",))
_VERTEX = Provider("google_vertexai", "langchain-google-vertexai", ("GOOGLE_APPLICATION_CREDENTIALS",))
_OLLAMA = Provider("ollama", "langchain-ollama", ("OLLAMA_HOST",))
_MISTRAL = Provider("mistralai", "langchain-mistralai", ("MISTRAL_API_KEY",))
_COHERE = Provider("cohere", "langchain-cohere", ("COHERE_API_KEY",))
_AWS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION")


def _like_openai(variable: str, base_url: str) -> Provider:
    return Provider("openai", "langchain-openai", (variable,), base_url)


# Each node's provider, and the model that it uses when the export names none.
_NODES: dict[str, tuple[Provider, str | None]] = {
    "lmChatOpenAi": (_OPENAI, "gpt-5-mini"),
    "lmChatAzureOpenAi": (_AZURE, None),
    "lmChatAnthropic": (Provider("anthropic", "langchain-anthropic", ("ANTHROPIC_API_KEY",)), "claude-sonnet-4-5"),
    "lmChatGoogleGemini": (_GEMINI, "models/gemini-2.5-flash"),
    "lmChatGoogleVertex": (_VERTEX, "gemini-2.5-flash"),
    "lmChatOllama": (_OLLAMA, "llama3.2"),
    "lmChatGroq": (Provider("groq", "langchain-groq", ("GROQ_API_KEY",)), "llama3-8b-8192"),
    "lmChatMistralCloud": (_MISTRAL, "mistral-small"),
    "lmChatCohere": (_COHERE, "command-a-03-2025"),
    "lmChatAwsBedrock": (Provider("bedrock_converse", "langchain-aws", _AWS), None),
    "lmChatOpenRouter": (_like_openai("OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"), "openai/gpt-4.1-mini"),
    "lmChatDeepSeek": (_like_openai("DEEPSEEK_API_KEY", "https://api.deepseek.com"), "deepseek-chat"),
    "lmChatXAiGrok": (_like_openai("XAI_API_KEY", "https://api.x.ai/v1"), "grok-2-vision-1212"),
    "lmChatVercelAiGateway": (_like_openai("AI_GATEWAY_API_KEY", "https://ai-gateway.vercel.sh/v1"), "openai/gpt-4o"),
    "lmChatNvidia": (_like_openai("NVIDIA_API_KEY", "https://integrate.api.nvidia.com/v1"), None),
    "lmOllama": (_OLLAMA, "llama3.2"),
    "embeddingsOpenAi": (_OPENAI, "text-embedding-3-small"),
    "embeddingsAzureOpenAi": (_AZURE, None),
    "embeddingsGoogleGemini": (_GEMINI, "models/gemini-embedding-001"),
    "embeddingsGoogleVertex": (_VERTEX, "text-embedding-005"),
    "embeddingsOllama": (_OLLAMA, "llama3.2"),
    "embeddingsMistralCloud": (_MISTRAL, "mistral-embed"),
    "embeddingsCohere": (_COHERE, "embed-english-v2.0"),
    "embeddingsAwsBedrock": (Provider("bedrock", "langchain-aws", _AWS), None),
}
_NUMERIC_OPTIONS = {
    "temperature": "temperature",
    "topP": "top_p",
    "topK": "top_k",
    "maxTokens": "max_tokens",
    "maxTokensToSample": "max_tokens",
    "maxOutputTokens": "max_output_tokens",
    "frequencyPenalty": "frequency_penalty",
    "presencePenalty": "presence_penalty",
    "maxRetries": "max_retries",
    "randomSeed": "random_seed",
    "numCtx": "num_ctx",
    "numPredict": "num_predict",
    "repeatPenalty": "repeat_penalty",
    "dimensions": "dimensions",
}
_TEXT_OPTIONS = {"reasoningEffort": "reasoning_effort", "keepAlive": "keep_alive"}
_NOT_IN_RESPONSES = ("frequencyPenalty", "presencePenalty", "responseFormat")
_OTHER_OPTIONS = {"baseURL", "timeout", "responseFormat", "thinking", "thinkingBudget", "batchSize"}


def chat_model(program: Program, consumer: N8nNode, node: N8nNode | None) -> str:
    """A call that makes the chat model of `consumer`."""
    return _connected(program, consumer, node, "model", "BaseChatModel")


def embeddings(program: Program, consumer: N8nNode) -> str:
    return _connected(program, consumer, consumer.input("ai_embedding"), "embeddings", "Embeddings")


def _connected(program: Program, consumer: N8nNode, node: N8nNode | None, role: str, returns: str) -> str:
    if node is None:
        name = program.name_for(consumer, "{}_" + role)
        return program.stub(consumer, name, returns, f"return its {role}, since none is connected in n8n").call()
    return program.once((node, role), lambda: _model(program, node, returns)).call()


def _model(program: Program, node: N8nNode, returns: str) -> Function:
    name = program.name_for(node)
    provider, default = _NODES.get(node.kind, (None, None))
    if node.kind == "embeddingsOpenAi" and node.version == 1:
        default = "text-embedding-ada-002"
    chosen = node.get("model") or node.get("modelName")
    if provider is None or not (chosen or default):
        return program.stub(node, name, returns, f"return the model of this {node.kind} node")
    if not chosen and node.kind != "embeddingsOpenAi":
        program.hazard(node, f"names no model, and n8n's default depends on its release; the program uses {default}")
    writer = FunctionWriter(program, node, "tool")
    model = expressions.text(writer, chosen or default, "model")
    is_chat = returns == "BaseChatModel"
    settings = {"model_provider" if is_chat else "provider": quoted(provider.name), **_options(writer)}
    if provider.base_url:
        settings["api_key"] = program.env(provider.variables[0], f"the key for {provider.base_url}")
        settings.setdefault("base_url", quoted(provider.base_url))
    program.needs(provider.package, *provider.variables)
    program.ported(node, f"{provider.name} model {model.constant_text or 'chosen by an expression'}")
    body = f"return {call('init_chat_model' if is_chat else 'init_embeddings', model.source, **settings)}"
    return program.function(name, returns, body, cached=True)


def _options(writer: FunctionWriter) -> dict[str, str | None]:
    node = writer.node
    uses_responses = node.kind == "lmChatOpenAi" and node.version >= 1.3 and node.get("responsesApiEnabled", True)
    unsupported = _NOT_IN_RESPONSES if uses_responses else ()
    options = {option: value for option, value in node.options.items() if option not in unsupported}
    writer.program.ignore_options(node, but={*_NUMERIC_OPTIONS, *_TEXT_OPTIONS, *_OTHER_OPTIONS} - {*unsupported})
    settings: dict[str, str | None] = {"use_responses_api": "True" if uses_responses else None}
    for option in options:
        if option in _NUMERIC_OPTIONS:
            value = expressions.number_source(writer, f"options.{option}")
            is_unlimited = value == "-1" and not option.endswith("Penalty")
            settings[_NUMERIC_OPTIONS[option]] = None if is_unlimited else value
        elif option in _TEXT_OPTIONS:
            settings[_TEXT_OPTIONS[option]] = expressions.text(writer, options[option], option).source
    if options.get("baseURL"):
        settings["base_url"] = safe_url(writer, expressions.parts(writer, options["baseURL"], "url"))
    if options.get("timeout") != -1:
        settings["timeout"] = expressions.seconds(writer, "options.timeout")
    if options.get("responseFormat") == "json_object":
        # Given as response_format, it makes OpenAI's client refuse every tool that is not strict.
        settings["extra_body" if _NODES[node.kind][0].package == _OPENAI.package else "model_kwargs"] = (
            '{"response_format": {"type": "json_object"}}'
        )
    if options.get("thinking"):
        budget = expressions.number_source(writer, "options.thinkingBudget", 1024)
        settings["thinking"] = f'{{"type": "enabled", "budget_tokens": {budget}}}'
    if node.get("builtInTools"):
        writer.program.ignored(node, "the provider's built-in tools are not carried over")
    return settings

"""An embedding model that runs in this process on ONNX, with no key."""

import json
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from langchain_core.embeddings import Embeddings

from langchain_memtools.errors import InvalidInput, MemtoolsError, Unavailable, needs_extra
from langchain_memtools.threads import Threads

if TYPE_CHECKING:
    from fastembed import TextEmbedding

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS = "onnx/model.onnx"
_POOLING = "1_Pooling/config.json"
_REQUIRED_FILES = (_WEIGHTS, "tokenizer.json", "tokenizer_config.json")
_OPTIONAL_FILES = (f"{_WEIGHTS}_data", "config.json", "special_tokens_map.json", _POOLING)

# Separate, so that a turn's query does not wait behind large batches. The model spreads each call over the cores.
_document_threads, _query_threads = Threads(2), Threads(4)
_loading = threading.Lock()
_loaded: dict[str, "TextEmbedding"] = {}


class LocalEmbeddings(Embeddings):
    """Embeds with a Hugging Face model, or a folder, that has `onnx/model.onnx` and a tokenizer.

    The model loads on first use, once for the process. A download is kept in the Hugging Face cache (`HF_HOME`),
    and after it no network call is made.
    """

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MODEL) -> None:
        self.model = os.fspath(model)

    def __repr__(self) -> str:
        return f"LocalEmbeddings({self.model!r})"

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # The tokenizer refuses lone surrogates. fastembed batches by length and restores the order.
        encodable = [text.encode(errors="replace").decode() for text in texts]
        return [vector.tolist() for vector in _shared(self.model).embed(encodable)]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        return await _document_threads.run(self.embed_documents, texts)

    async def aembed_query(self, text: str) -> list[float]:
        return await _query_threads.run(self.embed_query, text)


def _shared(model: str) -> "TextEmbedding":
    if model not in _loaded:
        with _loading:
            if model not in _loaded:
                _loaded[model] = _load(model)
    return _loaded[model]


def _load(model: str) -> "TextEmbedding":
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported
    try:
        folder = Path(model).expanduser()
        if not folder.is_dir():
            folder = _downloaded(model)
        if missing := _missing_files(folder):
            raise InvalidInput(f"The local model {model!r} has no {', '.join(missing)}. It must be an ONNX export.")
        return _open(folder)
    except MemtoolsError:
        raise
    except Exception as error:  # the hub, the tokenizer and onnxruntime share no base class
        raise Unavailable(f"Could not load the local model {model!r} from a folder or Hugging Face: {error}") from error


def _missing_files(folder: Path) -> list[str]:
    return [name for name in _REQUIRED_FILES if not (folder / name).is_file()]


def _downloaded(model: str) -> Path:
    with needs_extra("local"):
        from huggingface_hub import snapshot_download, try_to_load_from_cache
        from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    weights = try_to_load_from_cache(model, _WEIGHTS)
    if isinstance(weights, str) and not _missing_files(folder := Path(weights).parents[1]):
        return folder
    with disable_progress_bars():
        return Path(snapshot_download(model, allow_patterns=[*_REQUIRED_FILES, *_OPTIONAL_FILES]))


def _open(folder: Path) -> "TextEmbedding":
    with needs_extra("local"):
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

    pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
    # fastembed's registry is global and refuses a name twice, even when the first load failed.
    name = f"memtools/{len(TextEmbedding.list_supported_models())}"
    TextEmbedding.add_custom_model(
        name,
        pooling=PoolingType.CLS if pooling.get("pooling_mode_cls_token") else PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=name),
        dim=0,  # only descriptive
        model_file=_WEIGHTS,
    )
    return TextEmbedding(name, cache_dir=str(folder), specific_model_path=str(folder))

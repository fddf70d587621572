"""Finding, downloading and loading the static embedding model of the extra `semantic`."""

from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

lazy from huggingface_hub import hf_hub_download, try_to_load_from_cache
lazy from model2vec_rs import StaticModel
lazy from safetensors.numpy import load_file

MODEL_NAME = "minishlab/potion-base-8M"
_FILENAMES = "config.json", "tokenizer.json", "model.safetensors"

# `NamedTuple` evaluates annotations, which would resolve the lazy import. An alias defers that.
type _Encoder = StaticModel


class ModelUnavailableError(Exception):
    """The model cannot be loaded. The message gives the reason."""


class EmbeddingModel(NamedTuple):
    encoder: _Encoder
    revision: str


def is_extra_installed() -> bool:
    """Return whether the extra `semantic` is installed, without importing it."""
    return find_spec("model2vec_rs") is not None


def load_model(*, allow_download: bool) -> EmbeddingModel:
    """Return the model, which stays in memory. A cached model needs no network request.

    Raises:
        ModelUnavailableError: If the extra is not installed, or the model's files are invalid, or
            they are not cached and are not downloaded.
    """
    if not is_extra_installed():
        raise ModelUnavailableError("the extra `semantic` is not installed")
    try:
        paths = [try_to_load_from_cache(MODEL_NAME, filename) for filename in _FILENAMES]
        if not all(isinstance(path, str) for path in paths):
            if not allow_download:
                raise FileNotFoundError("it is not in the Hugging Face cache")
            paths = [hf_hub_download(MODEL_NAME, filename) for filename in _FILENAMES]
        return _load_snapshot(Path(str(paths[0])).parent)
    # These libraries raise unrelated types.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelUnavailableError(f"cannot load {MODEL_NAME}: {reason}") from error


def find_cached_model() -> EmbeddingModel | None:
    """Return the model if it can be loaded without the network."""
    with suppress(ModelUnavailableError):
        return load_model(allow_download=False)
    return None


@cache
def _load_snapshot(directory: Path) -> EmbeddingModel:
    # Not `from_pretrained`, whose model does not expose its token vectors.
    tensors = load_file(directory / "model.safetensors")
    encoder = StaticModel.from_arrays(
        (directory / "tokenizer.json").read_text(encoding="utf-8"),
        tensors["embeddings"],
        normalize=True,
        weights=tensors.get("weights"),
        token_mapping=tensors.get("mapping"),
        max_length=None,
    )
    return EmbeddingModel(encoder, directory.name)

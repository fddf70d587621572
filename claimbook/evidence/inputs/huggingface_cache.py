"""Model names, and the layout of the Hugging Face cache, which is read without its client."""

import os
import re
from pathlib import Path, PurePath
from typing import NamedTuple

# The owners whose models the hub or TransformerLens also serve under a bare name, such as `gpt2`.
_BARE_OWNERS = re.compile(
    r"^(openai-community|distilbert|google-bert|google-t5|facebookai|eleutherai)/"
)
_CACHE_PATH = re.compile(
    r"(?P<cache>.*?)(?:/\.locks)?/(?P<repository>(?:model|dataset|space)s--[^/]+)"
    r"(?:/snapshots/(?P<revision>[0-9a-f]{40})(?:/.*)?|/refs/(?P<ref>.+)"
    r"|/(?:blobs|refs|snapshots|\.no_exist)(?:/.*)?|/[0-9a-f]+\.lock|)"
)
_WEIGHT_SUFFIXES = (
    *(".safetensors", ".bin", ".onnx", ".gguf", ".pt", ".pth", ".ckpt", ".h5", ".keras"),
    *(".msgpack", ".npz", ".ot", ".tflite", ".index.json"),
)


class CachePath(NamedTuple):
    """A path in one repository's directory of a cache."""

    cache: str
    repository: str  # such as `models--owner--name`
    revision: str | None  # if the path is in a snapshot
    ref: str | None  # if the path is the file of a branch or tag
    is_weights: bool


def parse_cache_path(path: str) -> CachePath | None:
    """Return the parts of the absolute `path`, or None if it is not in a cache."""
    match = _CACHE_PATH.fullmatch(path) if "s--" in path else None
    if not match:
        return None
    is_weights = match["repository"].startswith("models") and path.endswith(_WEIGHT_SUFFIXES)
    return CachePath(
        match["cache"], match["repository"], match["revision"], match["ref"], is_weights
    )


def get_repository_id(repository: str) -> str:
    """Return `owner/name` for the cache directory `models--owner--name`."""
    return repository.partition("--")[2].replace("--", "/")


def is_same_model(first: str, second: str) -> bool:
    """Return whether two names or paths denote one model."""
    if any(name.startswith(("/", "~", ".")) for name in (first, second)):
        return PurePath(first).name == PurePath(second).name
    return _strip_owner(first) == _strip_owner(second)


def _strip_owner(name: str) -> str:
    bare_name = _BARE_OWNERS.sub("", name.casefold())
    return "gpt2" if bare_name == "gpt2-small" else bare_name


def get_cache_directory() -> Path:
    """Return the default cache directory, as the hub's client determines it."""
    legacy = os.environ.get("HUGGINGFACE_HUB_CACHE", f"{_get_home_directory()}/hub")
    return Path(_expand_path(os.environ.get("HF_HUB_CACHE", legacy)))


def list_state_paths() -> list[str]:
    """Return the client's own directories and credential files, whose contents are not hashed."""
    names = "token", "stored_tokens", "xet", "accelerate"
    return [str(get_cache_directory()), *(f"{_get_home_directory()}/{name}" for name in names)]


def _get_home_directory() -> str:
    cache_home = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return _expand_path(os.environ.get("HF_HOME", f"{cache_home}/huggingface"))


def _expand_path(path: str) -> str:
    return os.path.abspath(os.path.expandvars(os.path.expanduser(path)))


def read_ref(repository: str, ref: str = "main", cache: Path | None = None) -> str | None:
    """Return the revision that `ref` has in `cache` or the default cache, or None."""
    path = (cache or get_cache_directory()) / repository / "refs" / ref
    try:
        return path.read_text().strip() if path.is_file() else None
    except OSError, ValueError:
        return None


def read_main_revision(model_name: str) -> str | None:
    """Return the cached revision of the main branch of the model `owner/name`, or None."""
    return read_ref(f"models--{model_name.replace('/', '--')}")

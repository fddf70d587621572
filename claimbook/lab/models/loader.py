"""Loading a model by name or from a directory."""

import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from claimbook.lab.core.errors import ModelUnavailableError

type LoadedBridge = tuple[Any, str | None]  # the bridge, and its commit on the hub

_METADATA_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_WEIGHTS_FILE, _SHARD_INDEX_FILE = "model.safetensors", "model.safetensors.index.json"
# A caller that has imported one of these may have configured or patched how models are loaded.
_LOADING_PACKAGES = (
    *("accelerate", "huggingface_hub", "safetensors"),
    *("tokenizers", "transformer_lens", "transformers"),
)

_preloaded_bridges: dict[tuple[str, str | None, str | None], LoadedBridge] = {}


def load_bridge(name: str, revision: str | None, device: str | None) -> LoadedBridge:
    """Return the TransformerLens bridge, and its commit on the hub unless `name` is a directory.

    If `preload_bridge` would give an equal result, first raises the audit event `claimbook.preload`
    with that function's module, name and arguments.
    """
    directory = os.path.abspath(name) if Path(name).is_dir() else None
    if not directory and (Path(name).is_absolute() or name.startswith((".", "~"))):
        raise ModelUnavailableError(f"Cannot load the model {name}: there is no such directory.")
    source, device = (name, revision, directory), device or _select_device()
    if device == "cpu" and _has_default_torch_state():
        if source in _preloaded_bridges:
            return _preloaded_bridges.pop(source)
        if sys.modules.keys().isdisjoint(_LOADING_PACKAGES):
            sys.audit("claimbook.preload", __name__, preload_bridge.__name__, source)
    return _read_bridge(*source, device)


def preload_bridge(name: str, revision: str | None, directory: str | None) -> None:
    """Load a model on the CPU for the next `load_bridge`, unless that needs the network."""
    _disable_telemetry()
    if directory or _find_complete_snapshot(name, revision):
        source = name, revision, directory
        _preloaded_bridges[source] = _read_bridge(*source, "cpu")
    else:
        from transformer_lens.model_bridge import TransformerBridge  # noqa: F401


def _has_default_torch_state() -> bool:
    """Return whether no setting or mode of torch changes how tensors are created."""
    return (
        torch.get_default_dtype() == torch.float32
        and not torch.is_inference_mode_enabled()
        and not torch.is_autocast_enabled("cpu")
        and not torch.overrides.has_torch_function((torch.empty(0),))  # as under a default device
    )


def _disable_telemetry() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the client is imported


def _read_bridge(
    name: str, revision: str | None, directory: str | None, device: str
) -> LoadedBridge:
    _disable_telemetry()
    try:
        with _pause_garbage_collector(), _isolate_torch_state():
            local_path = Path(name) if directory else _find_complete_snapshot(name, revision)
            bridge = _boot_bridge(name, local_path, revision, device)
    except ImportError, MemoryError:
        raise
    except Exception as error:  # the hub, its HTTP client and transformers share no base class
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelUnavailableError(f"Cannot load the model {name}: {reason}") from error
    if directory:
        return bridge, None
    # A download is cached under the model's full name, for which `name` may be an alias.
    snapshot = local_path or _find_snapshot(bridge.cfg.model_name, revision)
    return bridge, snapshot.name if snapshot else None


def _boot_bridge(name: str, local_path: Path | None, revision: str | None, device: str) -> Any:
    from transformer_lens.model_bridge import TransformerBridge
    from transformers.utils import logging

    # Progress bars are shown only for a download.
    is_silenced = local_path is not None and logging.is_progress_bar_enabled()
    if is_silenced:
        logging.disable_progress_bar()
    try:
        source = str(local_path.absolute()) if local_path else name
        bridge = TransformerBridge.boot_transformers(source, revision=revision, device=device)
    finally:
        if is_silenced:
            logging.enable_progress_bar()
    if local_path:
        bridge.cfg.model_name = name
    return bridge


def _find_snapshot(name: str, revision: str | None) -> Path | None:
    """Return the cache's directory `snapshots/COMMIT`, if it holds the model's configuration."""
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(path).parent if isinstance(path, str) else None


def _find_complete_snapshot(name: str, revision: str | None) -> Path | None:
    """Return the model's cached snapshot, if it holds the tokenizer and all of the weights."""
    if not (snapshot := _find_snapshot(name, revision)):
        return None
    weight_files = [_WEIGHTS_FILE]
    if not (snapshot / _WEIGHTS_FILE).is_file() and (snapshot / _SHARD_INDEX_FILE).is_file():
        weight_files = json.loads((snapshot / _SHARD_INDEX_FILE).read_bytes())[
            "weight_map"
        ].values()
    is_complete = all((snapshot / file).is_file() for file in {*_METADATA_FILES, *weight_files})
    return snapshot if is_complete else None


def _select_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def _isolate_torch_state() -> Iterator[None]:
    """Make a load independent of the gradient mode and of the CPU generator, and preserve both."""
    # TransformerLens initializes layers randomly before it overwrites their weights.
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        yield


@contextmanager
def _pause_garbage_collector() -> Iterator[None]:
    """Importing TransformerLens allocates many objects, and none of them is garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # This moves them to the oldest generation, and avoids the scan that `enable` triggers.
            gc.freeze()
            gc.unfreeze()
            gc.enable()

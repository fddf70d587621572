"""Reading the files that a user names: saved directions, and text."""

import zipfile
from pathlib import Path

import numpy
import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from claimbook.lab.core.errors import LabError

FORMATS = (".npz", ".safetensors")


def load_direction(location: str, width: int) -> Tensor:
    """The unit vector at `FILE:NAME`, or at a `FILE` with one array. Nothing is unpickled."""
    file, name = (location, "") if location.endswith(FORMATS) else location.rpartition(":")[::2]
    if not file.endswith(FORMATS):
        raise LabError(
            f"{location!r} names no direction: give FILE.npz:NAME or FILE.safetensors:NAME."
        )
    path = Path(file).expanduser().absolute()
    arrays = _read_arrays(path)
    if not name and len(arrays) == 1:
        (name,) = arrays
    if name not in arrays:
        raise LabError(f"{path}: add one of its names after a colon: {', '.join(arrays)}.")
    vector = arrays[name].squeeze()
    if vector.shape != (width,) or vector.is_complex():
        raise LabError(
            f"{path}: {name} must be {width} real numbers, "
            f"but is {vector.dtype} of shape {list(arrays[name].shape)}."
        )
    vector = vector.double()
    if not (vector.isfinite().all() and vector.any()):
        raise LabError(f"{path}: {name} is zero, or holds a number that is not finite.")
    direction: Tensor = vector / vector.norm()
    return direction.float()


def _read_arrays(path: Path) -> dict[str, Tensor]:
    try:
        # Opened here in either format, so that audit hooks learn of the file.
        with path.open("rb") as file:
            if path.suffix == ".safetensors":
                return load(file.read())
            with numpy.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return {name: torch.from_numpy(archive[name]) for name in archive.files}
    except (OSError, ValueError, TypeError, zipfile.BadZipFile, SafetensorError) as error:
        raise LabError(f"Cannot read directions from {path}: {error}") from error


def read_text(file: str | Path) -> str:
    """The text of a UTF-8 file."""
    try:
        return Path(file).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LabError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LabError(f"{file}, line {line}: this is not UTF-8. Save it as UTF-8.") from error

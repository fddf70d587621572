"""Creating a record, empty or from the example. Existing files are never overwritten."""

from importlib import resources
from pathlib import Path

from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import write_atomically
from claimbook.record.formats.config import read_config, read_vocabulary
from claimbook.schema.errors import InputError

_EXAMPLE_DIRECTORY = Path(str(resources.files("claimbook") / "example"))
_CONFIG_TEMPLATE = b"""\
# This file marks the root of a claimbook record. Every setting is optional.

# The profile that `claimbook verify` runs unless it is given one.
# default_profile: quick
"""


def create_empty_record(root: Path) -> None:
    """Create the missing entry directories and `claimbook.yaml` under `root`."""
    for kind in read_vocabulary(root).kinds.values():
        (root / kind.directory).mkdir(parents=True, exist_ok=True)
    if not (root / layout.CONFIG).exists():
        write_atomically(root / layout.CONFIG, _CONFIG_TEMPLATE)


def create_example_record(root: Path, *, with_receipts: bool) -> list[str]:
    """Copy the example's missing files, and return the paths of existing files that differ.

    Raises `InputError` if `root` contains another record.
    """
    files = {
        file.relative_to(_EXAMPLE_DIRECTORY).as_posix(): file.read_bytes()
        for file in sorted(_EXAMPLE_DIRECTORY.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
    if not with_receipts:
        files = {path: data for path, data in files.items() if not path.startswith(layout.RECEIPTS)}
    config = read_config(root)
    if not (config and config.example):
        # Its ids would collide with another record's, and `demo` would run that record's code.
        conflicts = sorted(layout.scan_source_files(root, read_vocabulary(root)))
        conflicts += [path for path in files if (root / path).exists()]
        if conflicts:
            raise InputError(
                f"{root} already holds {conflicts[0]}: the example needs a new directory"
            )
    for path, data in files.items():
        if not (root / path).exists():
            write_atomically(root / path, data)
    return [path for path, data in files.items() if (root / path).read_bytes() != data]

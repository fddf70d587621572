"""Time `check` beside `luria lint`, on a copy of one record.

luria runs twice. Its second run follows one edit, and can use the cache that the first one wrote.
"""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

from commands import prepare_copy
from timing import CLAIMBOOK, append_text, compile_bytecode, measure_process, print_comparison


def main(root: Path, luria: Path, record: str, seed: int) -> None:
    prepare_copy(record, root, seed)
    edit_note = partial(append_text, max(root.glob("record/notes.d/NOTE-*.md")), "\nOne line.\n")
    delete_store = partial(shutil.rmtree, root / ".claimbook", ignore_errors=True)
    measure = partial(measure_process, root, expected_statuses=(0, 1))  # 1: the record has errors
    first_lint = measure(luria.absolute(), "lint")
    second_lint = measure(luria.absolute(), "lint", setup=edit_note)
    no_store = measure(CLAIMBOOK, "check", repeat_count=3, setup=delete_store)
    after_edit = measure(CLAIMBOOK, "check", repeat_count=3, setup=edit_note)
    print_comparison("check, with no store", no_store, "first luria lint", first_lint)
    print_comparison("check, with no store", no_store, "second luria lint", second_lint)
    print_comparison("check, after one edit", after_edit, "second luria lint", second_lint)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("luria", type=Path, help="its executable, in a separate environment")
    parser.add_argument(
        "record", nargs="?", default="3500", help="a number of entries to generate, or a directory"
    )
    parser.add_argument("--seed", type=int, default=0)
    compile_bytecode()
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory, "record"), **vars(parser.parse_args()))

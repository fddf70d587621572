import shutil

import pytest

from tests.record.helpers import start_cli


@pytest.mark.slow
def test_parallel_output_equals_serial_output(book, generate_record):
    generate_record(700, 2)
    book.write_entry("CLAIM-900", "a: [")

    def check_and_render(preamble):
        for directory in (".claimbook", "site"):
            shutil.rmtree(book.root / directory, ignore_errors=True)
        check_output = start_cli(book, "check", "--json", preamble=preamble).communicate()
        start_cli(book, "render", preamble=preamble).communicate()
        return check_output, book.read_files()

    parallel_output = check_and_render("import os; os.process_cpu_count = lambda: 3")
    assert parallel_output == check_and_render("import os; os.process_cpu_count = lambda: 1")
    assert book.root / "site/LIT-100.html" in parallel_output[1]

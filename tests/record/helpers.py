import subprocess
import sys


def import_text(book, name, text):
    result = book("import", str(book.write_file(f"../{name}", text.encode())), "--json")
    return [(row["action"], row["id"] or row["line"]) for row in result.json]


def start_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def start_cli(book, *arguments, preamble=""):
    code = f"import claimbook.api, claimbook.cli as cli\n{preamble}\ncli.main()"
    return start_python(code, "-C", book.root, *arguments, stderr=subprocess.PIPE)

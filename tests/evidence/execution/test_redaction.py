import pytest

SECRET = "sk-FAKE0123456789"


@pytest.mark.parametrize(
    ("filename", "content", "load"),
    [
        (".env", f"export SERVICE='{SECRET}'\n", "text.split(chr(39))[1]"),
        ("settings.json", f'{{"api_key": "{SECRET}"}}', "json.loads(text)['api_key']"),
        ("service.token", f"{SECRET}\n", "text.strip()"),
        ("a.txt", SECRET[::-1], "os.environ.setdefault('SERVICE', text[::-1])"),
    ],
)
def test_value_that_the_script_loaded_is_redacted(note, filename, content, load):
    note.write_file(filename, content)
    note.bind_claim(
        f"import json, os\ntext = open('../../{filename}').read()\n"
        f"raise OSError('401 for ' + {load})"
    )
    assert "401 for $" in note.record.verify()[0].mark.reason
    note.record.render()
    leaks = [path.name for path, data in note.read_files().items() if b"sk-FAKE" in data]
    assert set(leaks) <= {filename}


@pytest.mark.parametrize("value", [SECRET, f"{SECRET}\n  second line"])
def test_message_is_redacted_before_it_is_truncated(note, monkeypatch, value):
    monkeypatch.setenv("MY_TOKEN", value)
    note.bind_claim("import os; raise OSError('x' * 480 + os.environ['MY_TOKEN'] + 'y' * 100)")
    error = note.record.verify()[0].mark.receipt.error
    assert error.endswith("x$MY_TOKENyy (evidence/n/c1.py:2)")


def test_symlinked_home_directory_is_not_published(note, monkeypatch, tmp_path):
    note.write_file(tmp_path / "disk/account/a.txt", "1")
    (tmp_path / "home").symlink_to("disk/account")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    note.bind_claim(
        "import pathlib; p = (pathlib.Path.home() / 'a.txt').resolve()\n"
        "open(p); raise OSError(str(p))"
    )
    receipt = note.record.verify()[0].mark.receipt
    assert (receipt.error[:16], "~/a.txt" in receipt.fingerprint.files) == (
        "OSError: ~/a.txt",
        True,
    )
    assert "account" not in receipt.model_dump_json()

import keyword
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from claimbook import Record
from claimbook.cli import app
from claimbook.record.check import RULES
from claimbook.schema.config.defaults import RELATIONS
from claimbook.schema.evidence.verdict import Verdict

ROOT = Path(__file__).parents[1]


def read_document(path):
    return (ROOT / path).read_text()


def list_code_blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", read_document(path), re.DOTALL)


def run_shell(commands, directory):
    """Run `commands` with this interpreter's scripts on PATH, and return the exit status."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.call(["bash", "-ec", commands], cwd=directory, env=environment)


def test_each_command_has_a_method_and_is_documented():
    method_names = {"diff": "diff_revisions", "links": "list_links", "logs": "get_logs"}
    for name in get_command(app).commands:
        method_name = method_names.get(name, name.replace("-", "_") + "_" * keyword.iskeyword(name))
        assert name == "mcp" or callable(getattr(Record, method_name))
        assert re.search(rf"\n\| `{name}[ `]", read_document("docs/commands.md"))


def test_each_verdict_and_relation_is_documented():
    for verdict in Verdict:
        assert f"| {verdict.label[0]} `{verdict}` |" in read_document("docs/verdicts.md")
    assert all(f"`{name}`" in read_document("docs/record.md") for name in RELATIONS)


def test_api_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(list_code_blocks("docs/commands.md", "python")[0])
    assert capsys.readouterr().out == "NOTE-001.C1 no-evidence {}\n"


def test_findings_match_the_stored_receipts():
    findings = read_document("docs/findings.md")
    text, images = runpy.run_path(ROOT / "docs/findings/make.py")["update_page"](findings)
    assert text == findings
    assert images == {path: path.read_bytes() for path in ROOT.glob("docs/findings/*.png")}


def test_settings_example_declares_a_required_field(book):
    book.write_file("claimbook.yaml", list_code_blocks("docs/settings.md", "yaml")[0])
    assert "has no `host`" in book("add", "run", "--title", "T").stderr


def test_each_rule_is_documented_and_each_documented_column_exists(note):
    text = read_document("docs/asking.md")
    assert all(f"| `{rule}` |" in text for rule in RULES)
    tables = re.findall(r"^\| `(\w+)` \| (.*?) \|", text.partition("## SQL")[2], re.MULTILINE)
    assert len(tables) == 11
    for table, columns in tables:
        assert note("sql", f"SELECT {columns} FROM {table}").exit_status == 0


def test_pre_commit_hook_rejects_a_dangling_reference(note):
    commit = "git add -A && git -c user.name=Test -c user.email=test@example.org commit -qm Test"
    hook = list_code_blocks("docs/asking.md", "sh")[0]
    assert run_shell(f"git init -q\n{hook}{commit}", note.root) == 0
    note.write_entry("CLAIM-001", "rests_on: CLAIM-002")
    assert run_shell(commit, note.root) == 1


def test_example_without_a_model_is_reproduced(book):
    assert run_shell(list_code_blocks("docs/evidence.md", "sh")[0], book.root) == 0
    (claim,) = book.record.claims()
    assert (claim.verdict, list(claim.mark.receipt.packages)) == ("reproduced", ["claimbook"])


def test_template_example_renders(note):
    note.write_file("templates/entry.html.j2", list_code_blocks("docs/site.md", "jinja")[0])
    assert "A draft of NOTE-001." in note.record.render()[0].read_text()


def test_command_reference_is_up_to_date(tmp_path):
    command = re.search(r"(typer .*) docs/cli.md", read_document("Makefile"))[1]
    assert run_shell(f"{command} cli.md", tmp_path) == 0
    assert (tmp_path / "cli.md").read_text() == read_document("docs/cli.md")


def test_api_reference_is_up_to_date():
    generate_page = runpy.run_path(ROOT / "docs/make_api.py")["generate_page"]
    assert generate_page() == read_document("docs/api.md"), "run `make docs`"


@pytest.mark.slow
def test_readme_commands_run(tmp_path):
    (commands,) = (block for block in list_code_blocks("README.md", "sh") if " bind " in block)
    assert run_shell(commands, tmp_path) == 0
    assert [claim.verdict for claim in Record(tmp_path / "reading").claims()] == ["holds"]
    assert "for n in range(200)" in (tmp_path / "reading/site/NOTE-001.html").read_text()


@pytest.mark.slow
def test_each_runner_example_stands(book):
    assert run_shell("\n".join(list_code_blocks("docs/runners.md", "sh")), book.root) == 0
    pieces = [piece for claim in book.record.claims() for piece in claim.mark.piece_marks]
    assert [(piece.receipt.runner, piece.verdict) for piece in pieces] == [
        ("command", "holds"),
        ("pytest", "holds"),
        ("command", "reproduced"),
        ("notebook", "holds"),
    ]


@pytest.mark.slow
def test_tutorial_runs(tmp_path):
    assert run_shell("\n".join(list_code_blocks("docs/tutorial.md", "sh")), tmp_path) == 0
    first_claim, second_claim = Record(tmp_path / "reading").claims()
    assert (first_claim.verdict.stands, second_claim.verdict.stands) == (True, True)
    assert second_claim.mark.receipt.steps == {"task.forward": True}
    assert (tmp_path / "reading/site/NOTE-001.html").read_text().count('class="quoted"') == 2


def test_relative_links_resolve():
    for file in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub("`[^`\n]*`", "", file.read_text())
        ):
            target = file.parent / path if path else file
            assert target.exists(), (file.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [
                    re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
                ]
                assert anchor in anchors, (file.name, anchor)

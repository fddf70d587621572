"""The SDK's client, with `claimbook mcp` as a child process."""

import os
import subprocess
import sys

import pytest
from mcp import StdioServerParameters

from tests.processes import CLAIMBOOK

pytestmark = pytest.mark.slow


def describe_server(book, *flags):
    arguments = [*CLAIMBOOK[1:], "-C", str(book.root), "mcp", *flags]
    return StdioServerParameters(command=CLAIMBOOK[0], args=arguments, env=dict(os.environ))


def test_client_files_binds_and_verifies_a_claim(note, connect):
    subprocess.run(
        "git init -q && git add -A && git -c user.name=Test -c user.email=test@example.org"
        " commit -qm Test",
        shell=True,
        cwd=note.root,
        check=True,
    )
    note.write_file("total.py", "print('total =', sum(range(101)))")
    client = connect(describe_server(note, "--allow-write", "--allow-run"))
    hits = client.call_tool("search", text="real effect", kind="CLAIM", mode="keyword")["results"]
    assert hits[0]["id"] == "NOTE-001.C1"
    id = client.call_tool("add", kind="claim", title="The integers up to 100 sum to 5050")["id"]
    client.call_tool("link", source=id, relation="rests_on", targets=[hits[0]["id"]])
    binding = {
        "command": f"{sys.executable} total.py",
        "stdout_patterns": {"total": r"total = (\d+)"},
        "reported": {"total": "5050"},
    }
    client.call_tool("bind", id=id, binding=binding)
    assert client.call_tool("show", id=id)["verdict"] == "not-run"
    notifications = []

    async def record_progress(progress, total, message):
        notifications.append((progress, message))

    outcome = client.call_tool("verify", record_progress, ids=[id])
    assert (outcome["passed"], outcome["results"][0]["action"]) == (True, "ran")
    steps, messages = zip(*notifications, strict=True)
    assert list(steps) == sorted(set(steps))
    assert messages[-1] == f"{id}: reproduced"
    mark = client.call_tool("show", id=id)
    assert (mark["verdict"], mark["measured"]) == ("reproduced", {"total": 5050, "exit_status": 0})
    assert client.call_tool("diff")["counts"] == {
        "mark-changed": 1,
        "criteria-tightened": 1,
        "entry-added": 1,
    }
    assert client.call_tool("check", since="HEAD")["total"] == 0
    note.replace_text("total.py", "101", "100")
    assert client.call_tool("show", id=id)["verdict"] == "stale"


def test_default_server_refuses_writes_and_runs(note, connect):
    note.bind_claim("return {'x': 1}")
    before = note.read_files()
    client = connect(describe_server(note), mode="legacy")
    assert list(client.list_tools()) == [
        *("search", "show", "links", "list", "claims", "why", "impact", "check", "diff")
    ]
    assert "without --allow-write" in client.get_error("add", kind="term", title="A term")
    assert "without --allow-run" in client.get_error("verify", ids=[])
    assert client.call_tool("show", id="NOTE-1.C1")["verdict"] == "not-run"
    assert note.read_files() == before

from tests.processes import is_running, wait_until


def test_failures_are_listed_first_with_their_log(note, connect):
    note.bind_claim("return {'x': 1}")
    note.bind_claim("print('some output')\nraise ValueError('broken')", row="C2")
    client = connect(allow_run=True)
    preview = client.call_tool("verify", ids=[], dry_run=True)
    assert [result["action"] for result in preview["results"]] == ["would-run"] * 2
    outcome = client.call_tool("verify", ids=[], limit=1)
    (result,) = outcome["results"]
    assert (outcome["passed"], outcome["total"], result["verdict"]) == (False, 2, "error")
    assert "some output" in result["log_tail"]


def test_script_progress_is_forwarded(note, connect):
    note.bind_claim("run.progress('summing', 1, 2)\nreturn {'x': 1}")
    messages = []

    async def record_progress(progress, total, message):
        messages.append(message)

    assert connect(allow_run=True).call_tool("verify", record_progress, ids=[])["passed"]
    assert messages[-2:] == ["NOTE-001.C1: summing (1/2)", "NOTE-001.C1: holds"]


def test_pieces_of_a_theory_are_reported_without_their_receipts(book, connect):
    book.write_entry("THEORY-001")
    book.write_file("evidence/a.py", "def measure(run):\n    return {'x': 1}\n")
    pieces = [{"name": name, "script": "a.py", "holds_if": "x > 0"} for name in "ab"]
    client = connect(allow_write=True, allow_run=True)
    client.call_tool("bind", id="THEORY-1", binding=pieces)
    for mark in (
        client.call_tool("verify", ids=[])["results"][0],
        client.call_tool("show", id="THEORY-1"),
    ):
        assert [piece["verdict"] for piece in mark["pieces"]] == ["holds", "holds"]
        assert list(mark["pieces"][0]["run"]) == ["started", "seconds"]


def test_cancellation_stops_the_script_and_queries_run_meanwhile(note, connect, tmp_path):
    pid_path = tmp_path / "pid"
    note.bind_claim(
        f"""
        import os, pathlib, time
        pathlib.Path({str(pid_path)!r}).write_text(str(os.getpid()))
        time.sleep(600)
        """
    )
    client = connect(allow_run=True)
    future = client.portal.start_task_soon(client.client.call_tool, "verify", {"ids": []})
    pid = wait_until(lambda: int(pid_path.read_text()))
    assert client.call_tool("show", id="NOTE-1.C1")["verdict"] == "not-run"
    future.cancel()
    wait_until(lambda: not is_running(pid))
    assert client.call_tool("show", id="NOTE-1.C1")["verdict"] == "not-run"

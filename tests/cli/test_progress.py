import io
import re
import sys

import pytest

from claimbook.cli.output.progress import IndexProgressBar, RunProgressBar

ERASE_LINE = "\x1b[2K"


class TerminalBuffer(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def attach_terminal(monkeypatch):
    """A function that replaces stderr with a 60-column terminal, and returns it."""

    def attach():
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setenv("COLUMNS", "60")
        monkeypatch.setattr(sys, "stderr", TerminalBuffer())
        return sys.stderr

    return attach


def get_last_frame(terminal):
    frame = terminal.getvalue().split(ERASE_LINE)[-2]
    return re.sub(r"\x1b\[[?\d;]*[a-zA-Z]", "", frame).strip()


def draw_run_progress(*arguments):
    progress_bar = RunProgressBar()
    progress_bar.update("C1", *arguments)
    progress_bar.clear()


def test_a_message_is_neither_markup_nor_a_control_sequence(attach_terminal):
    terminal = attach_terminal()
    draw_run_progress("[/b] :smile: \x1b]0;x\x07", None, None)
    assert get_last_frame(terminal) == "C1: [/b] :smile: \ufffd]0;x\ufffd"


def test_a_long_message_is_truncated_before_the_count(attach_terminal):
    terminal = attach_terminal()
    draw_run_progress("模型 word " * 30, 3, 4)
    assert re.fullmatch(r"C1: 模型 .*… +━.* 3/4", get_last_frame(terminal))


@pytest.mark.parametrize(
    ("completed", "total", "expected"), [(3, None, "3"), (0, 0, "0"), ("a\x07", "b", "a\ufffd/b")]
)
def test_a_count_without_a_usable_total_has_no_bar(attach_terminal, completed, total, expected):
    terminal = attach_terminal()
    draw_run_progress("fit", completed, total)
    assert get_last_frame(terminal) == f"C1: fit {expected}"


def test_indexing_shows_a_bar_only_for_many_files(attach_terminal):
    terminal, progress_bar = attach_terminal(), IndexProgressBar()
    progress_bar.update(500, 999)
    assert terminal.getvalue() == ""
    progress_bar.update(500, 2000)
    assert terminal.getvalue().endswith("\x1b[?25h")  # the cursor stays visible
    progress_bar.update(2000, 2000)
    assert get_last_frame(terminal).endswith(" 500/2,000")
    assert terminal.getvalue().endswith(ERASE_LINE)


def test_redirected_stderr_gets_one_line_for_each_step(capsys):
    IndexProgressBar().update(500, 2000)
    progress_bar = RunProgressBar()
    for message, completed in [("fit", 1), ("fit", 2), ("plot", 1)]:
        progress_bar.update("C1", message, completed, 2)
    progress_bar.clear()
    assert capsys.readouterr() == ("", "C1: fit\nC1: plot\n")


def test_concurrent_scripts_do_not_repeat_their_steps(capsys):
    progress_bar = RunProgressBar()
    for completed in range(3):
        progress_bar.update("C1", "fit", completed, 3)
        progress_bar.update("C2", "fit", completed, 3)
    progress_bar.clear()
    progress_bar.update("C1", "fit", 0, 3)  # a later run, as under --watch
    assert capsys.readouterr().err == "C1: fit\nC2: fit\nC1: fit\n"

import os
import subprocess

import pytest

from tests.conftest import RecordHarness


class Repository:
    """A git work tree."""

    def __init__(self, root):
        self.root = root
        root.mkdir(exist_ok=True)
        self.run_git("init", "--quiet", "--initial-branch=main")

    def run_git(self, *arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.org"
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.root, text=True)

    def commit_all(self):
        self.run_git("add", "--all")
        self.run_git("commit", "--quiet", "--allow-empty", "--message=Test")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The project, which has the record in its subdirectory `book`."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Repository(tmp_path / "project")


@pytest.fixture
def book(repository, capsys, monkeypatch):
    return RecordHarness(repository.root / "book", capsys, monkeypatch)

"""A revision has the marks of a real checkout, and reading it has no side effect."""

import hashlib
import os
import tempfile

import pytest

from tests.query.revisions.conftest import Repository


def verify_reader(note, path):
    """Make C1 hold by reading `path`, relative to the record."""
    note.bind_claim(f"return {{'x': len(open({str(note.root / path)!r}).read())}}")
    assert note.record.verify()[0].verdict == "holds"


def get_old_verdict(note):
    """Return the verdict of C1 at HEAD, by removing its evidence from the working tree."""
    note.write_file("evidence/NOTE-001.yaml", "")
    (change,) = (c for c in note.record.diff_revisions("HEAD") if c.type == "mark-changed")
    return change.before


def read_tree(root):
    paths = (path for path in root.rglob("*") if path.is_file() and ".claimbook" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_nothing_is_modified_or_executed(note, repository, tmp_path, monkeypatch):
    marker = tmp_path / "executed"
    note.bind_claim("return {'x': 1}")
    note.write_file("evidence/n/c1.py", f"open({str(marker)!r}, 'w')\n")
    note.write_file("../.gitattributes", "* filter=local\n*.md filter=global\n")
    repository.commit_all()
    note.record.set("NOTE-1", title="Staged")
    repository.run_git("add", "--all")
    note.record.set("NOTE-1", title="Not staged")
    program = note.write_file(tmp_path / "hooks/post-checkout", f"#!/bin/sh\ntouch {marker}\ncat\n")
    program.chmod(0o755)
    for name in ("post-index-change", "reference-transaction"):
        program.with_name(name).symlink_to(program)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    for scope in ("local", "global"):
        for key in (f"filter.{scope}.smudge", f"filter.{scope}.clean", "core.fsmonitor"):
            repository.run_git("config", f"--{scope}", key, str(program))
        repository.run_git("config", f"--{scope}", "core.hooksPath", str(program.parent))
    # git sets these for a pre-commit hook.
    monkeypatch.setenv("GIT_DIR", str(repository.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repository.root / ".git/index"))
    (temporary_directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    before = read_tree(repository.root)
    assert note.list_ids("diff", "HEAD") == ["NOTE-001"]
    assert note("check", "--since", "HEAD").exit_status == 0
    assert read_tree(repository.root) == before
    assert (marker.exists(), list(temporary_directory.iterdir())) == (False, [])


def test_file_outside_the_record_is_read_at_the_revision(note, repository):
    note.write_file("../data/values.txt", "1")
    verify_reader(note, "../data/values.txt")
    repository.commit_all()
    note.write_file("../data/values.txt", "22")
    repository.commit_all()
    (change,) = note.record.diff_revisions("HEAD~1", "HEAD")
    assert (change.before, change.after) == ("holds", "stale")


@pytest.mark.parametrize("ignore_file", [".gitignore", ".git/info/exclude"])
def test_ignored_file_does_not_make_a_revision_stale(note, repository, ignore_file):
    note.write_file(f"../{ignore_file}", "data/\n")
    note.write_file("data/values.txt", "1")
    verify_reader(note, "data/values.txt")
    repository.commit_all()
    assert get_old_verdict(note) == "holds"


def test_link_that_leaves_the_project_is_followed(note, repository, tmp_path):
    note.write_file(tmp_path / "shared/values.txt", "1")
    (note.root / "data").symlink_to("../../shared")
    verify_reader(note, "data/values.txt")
    repository.commit_all()
    assert get_old_verdict(note) == "holds"


def test_submodule_is_checked_out_at_its_commit(note, repository):
    submodule = Repository(note.root / "library")
    note.write_file("library/values.txt", "1")
    submodule.commit_all()
    verify_reader(note, "library/values.txt")
    repository.commit_all()
    note.write_file("library/values.txt", "22")
    submodule.commit_all()
    assert get_old_verdict(note) == "holds"


def test_lfs_pointer_is_replaced_by_its_content(note, repository):
    note.write_file("values.bin", content := b"123")
    verify_reader(note, "values.bin")
    digest = hashlib.sha256(content).hexdigest()
    note.write_file(f"../.git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}", content)
    note.write_file("../.gitattributes", "*.bin filter=lfs -text\n")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 3\n"
    note.write_file("values.bin", pointer)
    repository.commit_all()
    assert get_old_verdict(note) == "holds"


def test_committed_cache_directory_is_not_used(note, repository, tmp_path):
    (target := tmp_path / "target").mkdir()
    (note.root / ".claimbook").rename(tmp_path / "cache")
    (note.root / ".claimbook").symlink_to(target)
    repository.run_git("add", "--force", "book/.claimbook")
    repository.commit_all()
    (note.root / ".claimbook").unlink()
    assert (note.record.diff_revisions("HEAD"), os.listdir(target)) == ([], [])


@pytest.mark.parametrize("revision", ["nowhere", "", "^HEAD", "HEAD:book", "--all", "HEAD..HEAD"])
def test_invalid_revision_is_rejected(note, repository, revision):
    repository.commit_all()
    assert f"revision {revision!r} is not a commit" in note.assert_rejected("diff", "--", revision)
    assert "is not a commit" in note.assert_rejected("check", f"--since={revision}")


def test_record_outside_git_is_rejected(note, repository):
    note.write_file("../.gitignore", "book/\n")
    repository.commit_all()
    assert "git ignores this record" in note.assert_rejected("diff", "HEAD")
    (repository.root / ".git").rename(repository.root / "former")
    assert "not a git repository" in note.assert_rejected("diff", "HEAD")


def test_invalid_settings_name_their_revision(note, repository):
    note.write_file("claimbook.yaml", "unknown: 1\n")
    repository.commit_all()
    note.write_file("claimbook.yaml", "")
    assert "HEAD:claimbook.yaml:1: " in note.assert_rejected("diff", "HEAD")

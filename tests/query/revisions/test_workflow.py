import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.test_docs import list_code_blocks


@pytest.mark.slow
def test_documented_workflow_reviews_a_shallow_merge_commit(note, repository, tmp_path):
    note.write_entry("CLAIM-001", "rests_on: CLAIM-404")
    repository.commit_all()
    repository.run_git("switch", "--quiet", "--create", "branch")
    note.record.set("NOTE-1.C1", claim="The effect is huge")
    note.write_entry("CLAIM-002", "rests_on: CLAIM-405")
    repository.commit_all()
    repository.run_git("switch", "--quiet", "main")
    note.write_entry("TERM-001")
    repository.commit_all()
    repository.run_git("merge", "--quiet", "--no-edit", "branch")
    repository.run_git("clone", "--quiet", "--depth=2", repository.root.as_uri(), "../clone")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
    }
    steps = yaml.safe_load(list_code_blocks("docs/review.md", "yaml")[0])["jobs"]["review"]["steps"]
    diff, check = (
        subprocess.run(
            ["bash", "-ec", step["run"]],
            cwd=tmp_path / "clone/book",
            env=environment,
            capture_output=True,
            text=True,
        )
        for step in steps
        if step.get("run", "").startswith("claimbook ")
    )
    summary = (tmp_path / "summary.md").read_text()
    assert (diff.returncode, check.returncode) == (0, 1)
    assert ("`The effect is huge`" in summary, "TERM-001" in summary) == (True, False)
    assert ("CLAIM-405" in check.stdout, "CLAIM-404" in check.stdout) == (True, False)

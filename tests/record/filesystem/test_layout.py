import pytest

from claimbook import InputError, Record


def test_root_is_found_from_subdirectory_or_reported_missing(note, tmp_path):
    assert Record(note.root / "record/notes.d").root == note.root
    with pytest.raises(InputError, match="no record in"):
        Record(tmp_path)

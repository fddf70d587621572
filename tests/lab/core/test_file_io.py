import numpy
import pytest
import torch
from safetensors.torch import save_file

from claimbook.lab import LabError
from claimbook.lab.core.file_io import load_direction


def test_named_array_is_normalized(tmp_path):
    numpy.savez(tmp_path / "a:b.npz", first=[[3, 0, 4]], second=[0.0, 2.0, 0.0])
    direction = load_direction(f"{tmp_path}/a:b.npz:first", 3)
    torch.testing.assert_close(direction, torch.tensor([0.6, 0, 0.8]))


def test_single_array_needs_no_name(tmp_path):
    save_file({"v": torch.tensor([0, -2], dtype=torch.bfloat16)}, tmp_path / "v.safetensors")
    assert load_direction(str(tmp_path / "v.safetensors"), 2).tolist() == [0, -1]


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("v.npz", "good, short, zero, nan"),
        ("v.npz:absent", "good, short, zero, nan"),
        ("v.npz:short", "must be 2 real numbers"),
        ("v.npz:zero", "is zero"),
        ("v.npz:nan", "not finite"),
        ("pickled.npz", "Cannot read"),
        ("text.npz", "Cannot read"),
        ("text.safetensors", "Cannot read"),
        ("absent.npz", "Cannot read"),
        ("v.pt", "names no direction"),
    ],
)
def test_invalid_file_error_names_file(tmp_path, location, message):
    numpy.savez(tmp_path / "v.npz", good=[1, 2], short=[1], zero=[0, 0], nan=[1, numpy.nan])
    numpy.savez(tmp_path / "pickled.npz", v=numpy.array([1, 2], dtype=object))
    for name in "text.npz", "text.safetensors":
        (tmp_path / name).write_text("1 2")
    with pytest.raises(LabError, match=message) as exc_info:
        load_direction(str(tmp_path / location), 2)
    assert location.partition(":")[0] in str(exc_info.value)

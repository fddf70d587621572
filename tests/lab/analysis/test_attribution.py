import pytest
import torch

from claimbook.lab import LabError
from claimbook.lab.analysis.attribution import estimate_shares

CONTRIBUTIONS = {
    "a": torch.tensor([5.0, 7.0]),
    "b": torch.tensor([6.0, 6.0]),
    "against": torch.tensor([-3.0, -3.0]),
    "small": torch.tensor([2.0, 0.0]),
}


def test_negative_share_is_ranked_by_magnitude():
    actual = estimate_shares(CONTRIBUTIONS, ["a", "b"])
    assert [share.value for share in actual.by_component.values()] == pytest.approx(
        [60, 60, -30, 10]
    )
    assert actual.group == pytest.approx((120, 110, 130))
    assert actual.largest_other.value == pytest.approx(30)


def test_unrecorded_group_member_is_rejected():
    with pytest.raises(LabError, match="got a, missing"):
        estimate_shares(CONTRIBUTIONS, ["a", "missing"])

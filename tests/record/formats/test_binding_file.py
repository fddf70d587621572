import pytest

from claimbook.record.formats.binding import parse_bindings


@pytest.mark.parametrize("prefix", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_list_with_decimal_commas_is_rejected_with_bom_and_crlf(prefix, newline):
    lines = ["C1:", "  script: a.py", "  params: {rates: [0,5, 0,25]}", "  holds_if: a > 1", ""]
    (parsed,) = parse_bindings(prefix + newline.join(lines), "NOTE-001", "NOTE-001.yaml")
    assert str(parsed.pieces).startswith("NOTE-001.yaml:3: 0,5 has a comma")

import pytest

TABLE = "## Claims\n| id | claim | strength | support |\n|-|-|-|-|\n| C1 | {} | weak | §2 |\n"


@pytest.fixture
def linked_record(book):
    book.write_entry(
        "LIT-001", "tags: [Probing]; first_author: Gödel", "Patching GPT-2 gives 46.7%."
    )
    book.write_entry("NOTE-001", "paper: LIT-001", TABLE.format("It finds do(S)"), "Read")
    book.write_entry("THEORY-001", "source: LIT-001", "Only GPT and 2 apart. See CLAIM-130.")
    book.write_entry("CLAIM-130", "grounds: THEORY-001; role: thesis", "Patched things.")
    book.write_entry(
        "CLAIM-131", "rests_on: CLAIM-130; formerly: [CLAIM-tmpab12c]", status="Proposed"
    )
    return book

import pytest


def test_sql_select_returns_rows(linked_record):
    query = "SELECT c.id, verdict FROM claim c JOIN mark ON claim_id = c.id WHERE strength = 'weak'"
    assert linked_record("sql", query, "--json").json == [
        {"id": "NOTE-001.C1", "verdict": "no-evidence"}
    ]
    assert linked_record("sql", "SELECT id FROM entry WHERE 0", "--csv").stdout == "id\n"


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM entry",
        "WITH x AS (SELECT 1) DELETE FROM entry RETURNING id",
        "DROP TABLE claim",
        "PRAGMA query_only = OFF",
        "ATTACH '{root}/other.db' AS other",
        "VACUUM INTO '{root}/copy.db'",
        "SELECT 1; DELETE FROM entry",
        "SELECT load_extension('x')",
        "SELEC 1",
        "",
    ],
)
def test_sql_rejects_everything_except_select(linked_record, query):
    linked_record.assert_rejected("sql", query.format(root=linked_record.root))
    assert len(linked_record.list_ids("list")) == 5

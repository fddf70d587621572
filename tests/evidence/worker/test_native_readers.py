"""Libraries that open files in native code."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("tracing")]

PARQUET = (
    "import pyarrow as pa, pyarrow.parquet as pq; pq.write_table(pa.table({'x': [value]}), path)"
)
LIBRARIES = {
    "pyarrow": (PARQUET, "import pyarrow.parquet as pq; x = pq.read_table(path)['x'][0].as_py()"),
    "polars": (PARQUET, "import polars; x = polars.scan_parquet(path).collect()['x'][0]"),
    "duckdb": (PARQUET, "import duckdb; x = duckdb.read_parquet(path).fetchall()[0][0]"),
    "safetensors": (
        "import numpy, safetensors.numpy as st; st.save_file({'x': numpy.array([value])}, path)",
        "import safetensors.numpy as st; x = st.load_file(path)['x'][0]",
    ),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_native_read_is_tracked(note, verify_claim, assert_stale, library):
    write, read = LIBRARIES[library]
    path = str(note.write_file("data/x.bin", ""))
    exec(write, {"path": path, "value": 5})
    verify_claim(f"path = '../../data/x.bin'\n{read}\nreturn {{'x': x}}")
    exec(write, {"path": path, "value": -5})
    assert_stale("data/x.bin changed")
    assert note.record.verify()[0].measured == {"x": -5}

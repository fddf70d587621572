import json
import os
from pathlib import Path


def measure(run):
    readings = {path.stem: float(path.read_text()) for path in Path("../../gauges").iterdir()}
    Path("readings.json").write_text(json.dumps(readings, sort_keys=True))
    mean = sum(readings.values()) / len(readings) * run.params["scale"] + run.seed / 100
    run.table("Gauges", [{"range": readings[name]} for name in sorted(readings)])
    offset = float(os.environ.get("TIDE_OFFSET", 0))
    return {"range": (mean + offset, mean - 0.05, mean + 0.05), "gauges": len(readings)}

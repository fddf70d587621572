from pathlib import Path


def readings(run):
    return [float(file.read_text()) for file in sorted(Path("gauges").iterdir())]


def measure(run):
    found = run.cached(readings)
    run.table("Gauges", [{"metres": one} for one in found])
    return {"range": (sum(found) / len(found), min(found), max(found)), "gap": None}

import json


def measure(run):
    with open("readings.json") as file:
        return {"readings": json.load(file)}

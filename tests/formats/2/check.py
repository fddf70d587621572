reading = float(open("gauges/south.txt").read())
assert reading < 3, "too high"

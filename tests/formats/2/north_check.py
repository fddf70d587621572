def test_north():
    assert float(open("gauges/north.txt").read()) > 0

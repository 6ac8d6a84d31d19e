"""Reads that go on for seconds without returning a row, for tests that stop them.

They are for a table of ROWS rows with an integer `id` and a `vector` of four floats.
"""

ROWS = 2_000_000
SLOW_FILTER = " OR ".join(f"id % {divisor} < 0" for divisor in range(3, 303))


def slow_scan(ds):
    return ds.scan(["id"], filter=SLOW_FILTER)


def slow_search(ds):
    return ds.nearest("vector", [[-i, 0, 0, 0] for i in range(1000)], 1, columns=["id"])

"""Named zones give what Python's zoneinfo makes of the same database."""

import itertools
import os
import random
import struct
import subprocess
import sys
import zoneinfo
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pytest

import pennon
from support import write_table
from support.compute import compute

EPOCH = datetime(1970, 1, 1)
# Southern summers, half hours, a negative saving, a day that was skipped, and changes at midnight,
# after 24:00 and before 00:00.
ODD_ZONES = """America/New_York Australia/Lord_Howe Europe/Dublin Pacific/Apia America/Sao_Paulo
America/Havana Asia/Jerusalem America/Nuuk Africa/Casablanca Asia/Kathmandu Etc/GMT+5"""


def seconds(time):
    return (time.replace(tzinfo=None) - EPOCH) // timedelta(seconds=1)


def check_zone(name, times):
    zone = zoneinfo.ZoneInfo(name)
    naive = [EPOCH + timedelta(seconds=time) for time in times]
    rows = pa.table(
        {
            "at": pa.array(times, pa.timestamp("s", name)),
            "clock": pa.array(times, pa.timestamp("s")),
        }
    )
    shown = compute(rows, "to_unixtime(to_local_time(`at`))").to_pylist()
    assert shown == [
        seconds(time.replace(tzinfo=timezone.utc).astimezone(zone)) for time in naive
    ], name
    meant = compute(rows, f"to_unixtime(clock AT TIME ZONE '{name}')").to_pylist()
    assert meant == [time.replace(tzinfo=zone).timestamp() for time in naive], name


def test_every_zone():
    rng = random.Random(0)
    names = sorted(zoneinfo.available_timezones() - {"localtime"})
    assert len(names) > 400
    for name in names:
        check_zone(name, [rng.randrange(-(2**32), 2**33) for _ in range(30)])


@pytest.mark.parametrize("name", ODD_ZONES.split())
def test_the_hours_around_each_change(name):
    """The later years are after the last listed change, where a rule takes over."""
    zone, times = zoneinfo.ZoneInfo(name), []
    for year in (2011, 2018, 2037, 2040, 2403):
        days = [datetime(year, 1, 1, tzinfo=zone) + timedelta(days=i) for i in range(367)]
        for day, following in itertools.pairwise(days):
            if day.utcoffset() != following.utcoffset():
                times += [
                    seconds(day) + 1800 * i + step for i in range(-30, 80) for step in (-1, 0)
                ]
    check_zone(name, times or [0])


def test_a_time_without_an_offset_is_read_on_the_column_s_clock(tmp_path):
    utc = [
        "2024-03-10T07:30+00:00",
        "2024-11-03T05:30+00:00",
        "2024-11-03T06:30+00:00",
        "2024-07-01T03:59+00:00",
    ]
    at = pa.array(map(datetime.fromisoformat, utc), pa.timestamp("ms", "America/New_York"))
    write_table(tmp_path, {"id": range(4), "t": at})
    for sql, expected in {
        "t = '2024-03-10 03:30'": [0],
        "t = '2024-03-10 02:30'": [0],  # which the clock skipped
        "t = '2024-11-03 01:30'": [1],  # which it showed twice
        "t = '2024-11-03 01:30-05:00'": [2],
        "t = '2024-11-03 15:30 Asia/Tokyo'": [2],
        "t < date '2024-07-01'": [0, 3],
        "date_trunc('hour', t) = t - INTERVAL '30 minutes'": [0, 1, 2],
        "date_trunc('day', t) = '2024-11-03'": [1, 2],
    }.items():
        assert (
            pennon.open(tmp_path).scan(["id"], filter=sql).to_arrow()["id"].to_pylist() == expected
        ), sql


@pytest.mark.parametrize(
    "name",
    ["Mars/Olympus", "Asia", "../zoneinfo/Asia/Tokyo", "/etc/localtime", "zone.tab", "leapseconds"],
)
def test_a_zone_that_is_not_in_the_database_is_needed_only_for_its_clock(name):
    rows = pa.table({"t": pa.array([0], pa.timestamp("s", name))})
    assert compute(rows, "t = '1970-01-01 00:00Z'").to_pylist() == [True]
    with pytest.raises(pennon.UnsupportedError, match="time zone"):
        compute(rows, "date_part('hour', t)")


def test_tzdir_names_the_database(tmp_path):
    """This zone has only a rule by days of the year, which no real one has today."""
    block = struct.pack(">4sc15x6I", b"TZif", b"2", 0, 0, 0, 0, 1, 4) + struct.pack(
        ">iBB4s", 3600, 0, 0, b"ONE"
    )
    (tmp_path / "Made").write_bytes(block * 2 + b"\nONE-1TWO,J60/0,299/0\n")
    write_table(tmp_path / "t", {"id": [0]})
    hours = {"2024-02-29": 1, "2024-03-01": 2, "2024-10-25": 2, "2024-10-26": 1, "2023-10-26": 2}
    sql = " AND ".join(
        f"date_part('hour', timestamp '{day} 00:00Z' AT TIME ZONE 'Made') = {hour}"
        for day, hour in hours.items()
    )
    script = "import pennon, sys; assert pennon.open(sys.argv[1]).count_rows(sys.argv[2]) == 1"
    environment = os.environ | {"TZDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script, tmp_path / "t", sql], env=environment, check=True)

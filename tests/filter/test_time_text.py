"""The command, Python and SQL read the text of a time alike."""

import json
from datetime import timedelta, timezone

import pyarrow as pa
import pytest

import pennon
from support import write_table

# The offset in minutes, and the form.
FORMS = [
    (0, "%Y-%m-%d %H:%M:%S.%f"),
    (0, " %Y-%m-%dT%H:%M:%S.%f000Z\n"),
    (0, "%Y-%m-%d %H:%M:%S,%f UTC"),
    (0, "%Y%m%dt%H%M%S.%fz"),
    (330, "%Y-%m-%dT%H:%M:%S.%f+05:30"),
    (-480, "%Y-%m-%d %H:%M:%S.%f -0800"),
    (60, "%Y-%m-%dT%H:%M:%S.%f UTC+01"),
]
WRONG = ["2030-02-29", "2030-01-01T", "2030-01-01-12", "2030-01-01 24:00", "1900000000", "2030-01"]
WRONG += ["2030-01-01 09:3000", "2030-01-01 09:00 EST", "2030-01-01 09:00:00.", "+20300101", ""]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Version 3 holds the time at which version 2 was committed."""
    path = tmp_path_factory.mktemp("times")
    for _ in range(2):
        written = write_table(path, {"at": pa.array([None], pa.timestamp("us"))}, mode="overwrite")
    committed = pennon.open(written.uri).versions()[1]["timestamp"]
    write_table(path, {"at": pa.array([committed], pa.timestamp("us", "UTC"))}, mode="overwrite")
    return pennon.open(path)


@pytest.mark.parametrize(("minutes", "form"), FORMS)
def test_a_time_means_the_same_everywhere(cli, table, minutes, form):
    committed = table.versions()[1]["timestamp"].astimezone(timezone(timedelta(minutes=minutes)))
    for early in (0, 1):
        text = (committed - timedelta(microseconds=early)).strftime(form)
        info = json.loads(cli("info", table.uri, "--as-of", text, "--format", "json").stdout)
        assert info["version"] == pennon.open(table.uri, as_of=text).version == 2 - early
        assert table.count_rows(f"at = '{text}'") == 1 - early


@pytest.mark.parametrize("text", WRONG)
def test_what_is_no_time_is_refused_everywhere(cli, table, text):
    cli("info", table.uri, "--as-of", text, status=2)
    with pytest.raises(pennon.InvalidArgumentError, match="such as 2024-03-01"):
        pennon.open(table.uri, as_of=text)
    with pytest.raises(pennon.InvalidArgumentError, match="not a date"):
        table.count_rows(f"at = '{text}'")

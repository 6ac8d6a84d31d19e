"""From Lance's SQL to Pennon's, in which double quotes make a name and not text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

# The last group is text. What comes before it is passed over, and so are the parts of a path.
_QUOTED = re.compile(
    r"""  '[^']*' | `[^`]*` | --[^\n]* | /\*.*?\*/
    | \.\s*"(?:[^"]|"")*" | "(?:[^"]|"")*"(?=\s*\.) | "((?:[^"]|"")*)"
    """,
    re.VERBOSE | re.DOTALL,
)


def sql_of(given: Any) -> Any:
    """Takes SQL, or a dict whose values are. Anything else is returned as it is."""
    if isinstance(given, Mapping):
        return {name: sql_of(value) for name, value in given.items()}
    return _QUOTED.sub(_in_single_quotes, given) if isinstance(given, str) else given


def _in_single_quotes(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[0]
    return "'" + match[1].replace('""', '"').replace("'", "''") + "'"

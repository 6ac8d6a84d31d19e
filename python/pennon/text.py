"""Queries for Dataset.search() that plain words cannot express; see docs/text.md.

    ds.search(Boolean(must=[Phrase("red fox")], must_not=["dog"]))

Where a query is expected, a string is a Match of its words. A query that names no column gets those
of the search.
"""

from __future__ import annotations

import json
import operator
from collections.abc import Iterable
from typing import Any, Literal

from pennon._errors import InvalidArgumentError

__all__ = ["Boolean", "Boost", "Match", "MultiMatch", "Phrase", "TextQuery"]

_count = operator.index


class TextQuery:
    """What the classes below have in common."""

    def __init__(self, kind: str, **members: Any) -> None:
        self._tree = {"kind": kind, **members}

    def to_json(self) -> str:
        """The form that the C API and the command take."""
        try:
            return json.dumps(self._tree, allow_nan=False)
        except ValueError:
            raise InvalidArgumentError("a boost must be a finite number, 0 or more") from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TextQuery) and self._tree == other._tree

    def __hash__(self) -> int:
        return hash(self._tree["kind"])

    def __repr__(self) -> str:
        return f"<pennon.text.{type(self).__name__} {self._tree}>"


class Match(TextQuery):
    """The rows that have any of the words, or with `operator="and"` all of them.

    `fuzziness` also finds words within that many edits; "auto" chooses by a word's length. Their
    first `prefix_length` characters must agree, and there are at most `max_expansions` of them.
    `boost` multiplies the score.
    """

    def __init__(
        self,
        text: str,
        column: str | None = None,
        *,
        operator: str = "or",
        fuzziness: int | Literal["auto"] = 0,
        prefix_length: int = 0,
        max_expansions: int = 50,
        boost: float = 1.0,
    ) -> None:
        super().__init__(
            "match",
            text=text,
            column=column,
            operator=str.lower(operator),
            fuzziness=fuzziness if isinstance(fuzziness, str) else _count(fuzziness),
            prefix_length=_count(prefix_length),
            max_expansions=_count(max_expansions),
            boost=float(boost),
        )


class Phrase(TextQuery):
    """The rows that have the words in this order, with up to `slop` more between each two."""

    def __init__(self, text: str, column: str | None = None, *, slop: int = 0) -> None:
        super().__init__("phrase", text=text, column=column, slop=_count(slop))


class Boolean(TextQuery):
    """The rows that match every `must`, or without one some `should`, and no `must_not`.

    The scores of `must` and `should` add up.
    """

    def __init__(
        self,
        *,
        must: _Clauses = (),
        should: _Clauses = (),
        must_not: _Clauses = (),
    ) -> None:
        super().__init__(
            "boolean", must=_trees(must), should=_trees(should), must_not=_trees(must_not)
        )


class Boost(TextQuery):
    """The rows of `positive`, each less `negative_boost` times its score for `negative`."""

    def __init__(
        self, positive: str | TextQuery, negative: str | TextQuery, negative_boost: float = 0.5
    ) -> None:
        super().__init__(
            "boost",
            positive=_tree(positive),
            negative=_tree(negative),
            negative_boost=float(negative_boost),
        )


class MultiMatch(TextQuery):
    """A Match in each of `columns`, with its own boost. A row gets its largest score."""

    def __init__(
        self,
        text: str,
        columns: Iterable[str],
        *,
        boosts: Iterable[float] | None = None,
        operator: str = "or",
    ) -> None:
        names = [columns] if isinstance(columns, str) else list(columns)
        factors = [1.0] * len(names) if boosts is None else list(boosts)
        if len(factors) != len(names):
            raise InvalidArgumentError(f"{len(names)} columns need as many boosts")
        matches = (
            Match(text, name, operator=operator, boost=factor)
            for name, factor in zip(names, factors, strict=True)
        )
        super().__init__("multi_match", queries=_trees(matches))


_Clauses = str | TextQuery | Iterable[str | TextQuery]


def _tree(query: str | TextQuery) -> dict[str, Any]:
    if not isinstance(query, str | TextQuery):
        raise TypeError(f"a text query is a str or from pennon.text, not {type(query).__name__}")
    return (Match(query) if isinstance(query, str) else query)._tree


def _trees(clauses: _Clauses) -> list[dict[str, Any]]:
    return [*map(_tree, [clauses] if isinstance(clauses, str | TextQuery) else clauses)]


def _arguments(query: str | TextQuery | None) -> tuple[str | None, str | None]:
    """As the C API takes it: words, or JSON."""
    if query is None or isinstance(query, str):
        return query, None
    return None, TextQuery(**_tree(query)).to_json()

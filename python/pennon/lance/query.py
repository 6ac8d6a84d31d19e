"""pylance's full-text queries, each of which holds its counterpart from pennon.text."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Any

from pennon import text
from pennon.lance._refusals import refuse_others


class FullTextOperator(Enum):
    AND = "AND"
    OR = "OR"


class Occur(Enum):
    SHOULD = "SHOULD"
    MUST = "MUST"
    MUST_NOT = "MUST_NOT"


class FullTextQuery:
    """`a & b` needs both to match, and `a | b` either."""

    inner: Any

    def __and__(self, other: FullTextQuery) -> FullTextQuery:
        return BooleanQuery([(Occur.MUST, self), (Occur.MUST, other)])

    def __or__(self, other: FullTextQuery) -> FullTextQuery:
        return BooleanQuery([(Occur.SHOULD, self), (Occur.SHOULD, other)])


class MatchQuery(FullTextQuery):
    def __init__(
        self,
        query: str,
        column: str,
        *,
        boost: float = 1.0,
        fuzziness: int | None = 0,
        max_expansions: int = 50,
        operator: FullTextOperator = FullTextOperator.OR,
        prefix_length: int = 0,
        **others: object,
    ) -> None:
        refuse_others("MatchQuery()", others)
        self.inner = text.Match(
            query,
            column=column,
            boost=boost,
            fuzziness="auto" if fuzziness is None else fuzziness,
            max_expansions=max_expansions,
            operator=operator.value.lower(),
            prefix_length=prefix_length,
        )


class PhraseQuery(FullTextQuery):
    def __init__(self, query: str, column: str, *, slop: int = 0, **others: object) -> None:
        refuse_others("PhraseQuery()", others)
        self.inner = text.Phrase(query, column=column, slop=slop)


class BoostQuery(FullTextQuery):
    def __init__(
        self, positive: FullTextQuery, negative: FullTextQuery, *, negative_boost: float = 0.5
    ) -> None:
        self.inner = text.Boost(positive.inner, negative.inner, negative_boost=negative_boost)


class MultiMatchQuery(FullTextQuery):
    def __init__(
        self,
        query: str,
        columns: list[str],
        *,
        boosts: list[float] | None = None,
        operator: FullTextOperator = FullTextOperator.OR,
    ) -> None:
        self.inner = text.MultiMatch(query, columns, boosts=boosts, operator=operator.value.lower())


class BooleanQuery(FullTextQuery):
    def __init__(self, queries: Iterable[tuple[Occur, FullTextQuery]]) -> None:
        parts: dict[str, list[Any]] = {"should": [], "must": [], "must_not": []}
        for occur, query in queries:
            parts[occur.value.lower()].append(query.inner)
        self.inner = text.Boolean(**parts)


def _translate(query: str | FullTextQuery, columns: list[str] | None = None) -> Any:
    """Words in double quotes are a phrase."""
    if isinstance(query, FullTextQuery):
        return query.inner
    if len(query) > 1 and query[0] == query[-1] == '"':
        if columns and len(columns) > 1:
            raise ValueError("a phrase is searched in one column")
        return text.Phrase(query[1:-1], column=columns[0] if columns else None)
    if not columns:
        return query
    return text.MultiMatch(query, columns) if columns[1:] else text.Match(query, column=columns[0])

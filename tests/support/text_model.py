"""BM25 by brute force, for texts of lower-case words that no stemmer changes."""

import functools
import json
import math
from collections import Counter

import pytest

from pennon.text import Boolean, Boost, Match, MultiMatch, Phrase

STOP_WORD = "the"
WORDS = [f"{head}{i}" for i in range(12) for head in ("w", "wx", "жк")]
WEIGHTS = [1 / (rank + 1) ** 1.2 for rank in range(len(WORDS))]


def random_text(rng, longest=12):
    words = rng.choices([*WORDS, STOP_WORD], [*WEIGHTS, 0.3], k=rng.randint(0, longest))
    return None if rng.random() < 0.03 else " ".join(words)


def random_query(rng, columns, depth=0):
    words = " ".join(rng.choices([*WORDS[:14], STOP_WORD, "absent"], k=rng.randint(1, 3)))
    column, operator = rng.choice(columns), rng.choice(["or", "and"])

    def clauses(least):
        return [random_query(rng, columns, depth + 1) for _ in range(rng.randint(least, 2))]

    match rng.randrange(7 if depth < 2 else 4):
        case 0 | 1:
            return Match(words, column, operator=operator, boost=rng.choice([1, 1, 2.5]))
        case 2:
            fuzzy = {"fuzziness": rng.choice([1, 2, "auto"]), "prefix_length": rng.randrange(3)}
            most = rng.choice([3, 50])
            return Match(words, column, operator=operator, max_expansions=most, **fuzzy)
        case 3:
            return Phrase(words, column, slop=rng.randrange(3))
        case 4:
            return Boolean(must=clauses(0), should=clauses(1), must_not=clauses(0)[:1])
        case 5:
            return Boost(clauses(1)[0], clauses(1)[0], rng.choice([0.5, 3]))
    return MultiMatch(words, columns, boosts=[rng.choice([1, 2]) for _ in columns])


@functools.cache
def places(text):
    found = {}
    for place, word in enumerate((text or "").split()):
        if word != STOP_WORD:
            found.setdefault(word, []).append(place)
    return found


def length(text):
    return sum(map(len, places(text).values()))


@functools.cache
def distance(a, b):
    if not a or not b:
        return len(a + b)
    kept = distance(a[1:], b[1:]) + (a[0] != b[0])
    return min(kept, distance(a[1:], b) + 1, distance(a, b[1:]) + 1)


def has_phrase(found, tokens, slop):
    ends = found.get(tokens[0][1], [])
    for (before, _), (place, word) in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
        gaps = range(place - before, place - before + slop + 1)
        ends = [at for at in found.get(word, []) if any(at - end in gaps for end in ends)]
    return bool(ends)


class Model:
    """`live` are the rows to find, and `counted` those in the statistics. Rows are dicts."""

    def __init__(self, live, counted):
        self.live, self.counted = live, counted
        self.statistics = functools.cache(self.count)

    def count(self, column):
        texts = [row[column] for row in self.counted if places(row[column])]
        holders = Counter(word for text in texts for word in places(text))
        return len(texts), sum(map(length, texts)) / len(texts), holders

    def expansions(self, tree, tokens):
        left, prefix = tree.get("max_expansions", 0), tree.get("prefix_length", 0)
        for _, token in tokens:
            most = tree.get("fuzziness", 0)
            most = (len(token) > 2) + (len(token) > 5) if most == "auto" else most
            group = []
            for word in sorted(self.statistics(tree["column"])[2], key=str.encode):
                is_near = distance(word, token) <= most and word.startswith(token[:prefix])
                if word == token or (left and is_near):
                    group.append(word)
                    left = max(left - 1, 0)
            yield group

    def leaf(self, tree):
        total, average, holders = self.statistics(tree["column"])
        tokens = [pair for pair in enumerate(tree["text"].split()) if pair[1] != STOP_WORD]
        groups, scores = list(self.expansions(tree, tokens)), {}
        for row in self.live:
            found = places(row[tree["column"]])
            hits = [[word for word in group if word in found] for group in groups]
            if not any(hits) or (tree.get("operator") != "or" and not all(hits)):
                continue
            if tree["kind"] == "phrase" and not has_phrase(found, tokens, tree["slop"]):
                continue
            norm = 1.2 * (0.25 + 0.75 * length(row[tree["column"]]) / average)
            scores[row["id"]] = tree.get("boost", 1) * sum(
                math.log((total - holders[word] + 0.5) / (holders[word] + 0.5) + 1)
                * (2.2 * len(found[word]) / (len(found[word]) + norm))
                for group in hits
                for word in group
            )
        return scores

    def evaluate(self, tree):
        if "text" in tree:
            return self.leaf(tree)
        if tree["kind"] == "boost":
            positive, negative = self.evaluate(tree["positive"]), self.evaluate(tree["negative"])
            return {i: s - tree["negative_boost"] * negative.get(i, 0) for i, s in positive.items()}
        if tree["kind"] == "multi_match":
            each = [*map(self.evaluate, tree["queries"])]
            return {i: max(one[i] for one in each if i in one) for i in set().union(*each)}
        must, should, banned = (
            [*map(self.evaluate, tree[key])] for key in ("must", "should", "must_not")
        )
        ids = set(must[0]).intersection(*must) if must else set().union(*should)
        return {i: sum(one.get(i, 0) for one in must + should) for i in ids.difference(*banned)}

    def scores(self, query):
        """By id."""
        return close_to(self.evaluate(json.loads(query.to_json())))


def close_to(scores):
    return pytest.approx(scores, rel=1e-5, abs=1e-4)


def by_id(table):
    scores = dict(zip(table["id"].to_pylist(), table["_score"].to_pylist(), strict=True))
    assert len(scores) == table.num_rows
    return scores

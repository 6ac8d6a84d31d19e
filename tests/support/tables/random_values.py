"""Seeded Arrow arrays of any type, with values in the patterns that choose Lance's encodings."""

import json

import numpy as np
import pyarrow as pa

PATTERNS = ("distinct", "small", "few", "runs", "constant")
NULL_PATTERNS = ("none", "none", "none", "rare", "half", "stretches", "most", "all")

_WORDS = ["the", "quick", "pennon", "flag", "naïve", "日本語", "🚩", "a\0b", '"', "\\", "\n", "0"]
_TEXT_BUDGET = 400_000  # bytes of one array, roughly


def choose(rng, options):
    return options[rng.integers(len(options))]


def random_array(rng, field, count, nulls="anywhere"):
    """`count` values of a field. The slots under nulls hold values too, as Arrow allows.

    `nulls` are "anywhere", "nowhere", or "not in structs", which leaves their fields nullable.
    """
    kind = storage_type(field.type)
    can_be_null = field.nullable and nulls != "nowhere"
    can_be_null &= nulls == "anywhere" or not pa.types.is_struct(kind)
    valid = null_pattern(rng, count, choose(rng, NULL_PATTERNS) if can_be_null else "none")

    if pa.types.is_null(kind):
        array = pa.nulls(count)
    elif pa.types.is_struct(kind):
        nulls = "nowhere" if is_packed(field) else nulls
        array = _assemble(kind, valid, [], [random_array(rng, f, count, nulls) for f in kind])
    elif pa.types.is_fixed_size_list(kind):
        items = random_array(rng, kind.value_field, count * kind.list_size, nulls)
        array = _assemble(kind, valid, [], [items])
    elif kind.num_fields:
        array = _lists(rng, kind, valid, nulls)
    elif pa.types.is_dictionary(kind):
        array = _dictionary(rng, kind, valid)
    else:
        values = leaf_values(rng, field.type, count, choose(rng, PATTERNS))
        array = _assemble(kind, valid, values.buffers()[1:], None)
    return array if kind is field.type else array.view(field.type)


def storage_type(kind):
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def is_packed(field):
    return b"lance-encoding:packed" in (field.metadata or {})


def null_pattern(rng, count, pattern):
    """Which of `count` rows are valid."""
    if pattern == "stretches":
        return _runs(rng, count, 2) == 0
    share = {"none": 0, "rare": 0.01, "half": 0.5, "most": 0.97, "all": 1}[pattern]
    return rng.random(count) >= share


def leaf_values(rng, kind, count, pattern):
    """`count` values without nulls, of the storage type of a flat type."""
    size = {"few": 12, "runs": 40, "constant": 1}.get(pattern, max(count, 1))
    if isinstance(kind, pa.JsonType):
        pool = pa.array([_json_text(rng) for _ in range(min(size, 50))], kind.storage_type)
    elif _is_variable(storage_type(kind)):
        pool = _strings(rng, storage_type(kind), size, count)
    else:
        pool = _fixed(rng, storage_type(kind), size, small=pattern == "small")
    if len(pool) == count:
        return pool
    picks = (
        _runs(rng, count, len(pool)) if pattern == "runs" else rng.integers(len(pool), size=count)
    )
    return pool.take(pa.array(picks, pa.int64()))


def _assemble(kind, valid, buffers, children):
    validity = None if valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(kind, len(valid), [validity, *buffers], children=children)


def _runs(rng, count, choices):
    starts = rng.random(count) < 1 / choose(rng, [5, 60, 700])
    return rng.integers(choices, size=count + 1)[np.cumsum(starts)]


def _lists(rng, kind, valid, nulls):
    count = len(valid)
    longest = choose(rng, [0, 1, 3, 3, 6] if count > 100 else [0, 1, 3, 40])
    lengths = rng.integers(longest + 1, size=count)
    if count and rng.random() < 0.3:
        lengths += 1  # no empty lists
    if count and rng.random() < 0.2:
        lengths[rng.integers(count)] = 5000  # a row that spans chunks
    if rng.random() < 0.8:
        lengths *= valid
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    items = random_array(rng, kind.field(0), int(offsets[-1]), nulls)
    width = np.int64 if pa.types.is_large_list(kind) else np.int32
    return _assemble(kind, valid, [pa.py_buffer(offsets.astype(width))], [items])


def _dictionary(rng, kind, valid):
    size = choose(rng, [1, 7, 100] + [900] * (kind.index_type.bit_width > 8))
    values = leaf_values(rng, kind.value_type, size, "distinct")
    count = len(valid)
    picks = _runs(rng, count, size) if rng.random() < 0.3 else rng.integers(size, size=count)
    return pa.DictionaryArray.from_arrays(pa.array(picks, kind.index_type, mask=~valid), values)


def _is_variable(kind):
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _strings(rng, kind, size, uses):
    """Pieces of one long text, so that FSST finds symbols in them."""
    room = _TEXT_BUDGET // max(uses, 1)
    longest = choose(rng, [n for n in (0, 3, 12, 12, 40, 40, 250, 700, 50_000) if n <= room + 40])
    lengths = rng.integers(longest + 1, size=size)
    if size > 100 and rng.random() < 0.25:
        lengths[rng.integers(size)] = choose(rng, [300, 40_000])
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    if kind in (pa.binary(), pa.large_binary()) and rng.random() < 0.5:
        data = np.frombuffer(rng.bytes(int(offsets[-1])), np.uint8)
    else:
        sample = " ".join(_WORDS[i] for i in rng.integers(len(_WORDS), size=997)).encode()
        data = np.resize(np.frombuffer(sample, np.uint8), offsets[-1] + 4)
        for _ in range(3):  # move each cut on to the start of a character
            offsets += data[offsets] & 0xC0 == 0x80
    width = np.int64 if kind in (pa.large_string(), pa.large_binary()) else np.int32
    buffers = [None, pa.py_buffer(offsets.astype(width)), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, size, buffers)


def _fixed(rng, kind, size, *, small):
    if pa.types.is_boolean(kind):
        return pa.array(rng.random(size) < 0.5)
    width = kind.bit_width // 8
    if pa.types.is_time(kind):
        data = rng.integers(100 if small else 86_400, size=size).astype(f"<i{width}")
    elif pa.types.is_date64(kind):
        data = rng.integers(-50_000, 50_000, size=size) * 86_400_000
    elif pa.types.is_decimal(kind):
        bound = 10 ** min(kind.precision, 2 if small else 18)
        low = rng.integers(0 if small else 1 - bound, bound, size=size)
        data = np.repeat(low >> 63, width // 8).reshape(size, -1)
        data[:, 0] = low
        if kind.precision > 30 and not small:
            data[:, 1] += rng.integers(-1000, 1000, size=size)
    elif small and width in (1, 2, 4, 8):
        data = rng.integers(1 << int(rng.integers(1, 8 * width)), size=size, dtype=f"<u{width}")
    else:
        data = rng.bytes(size * width)  # for floats, NaNs and subnormals too
    return pa.Array.from_buffers(kind, size, [None, pa.py_buffer(data)])


def _json_text(rng):
    """A document as Lance spells it, so that it comes back letter for letter."""
    return json.dumps(
        _json_value(rng, 3), separators=(",", ":"), sort_keys=True, ensure_ascii=False
    )


def _json_value(rng, depth):
    children = range(rng.integers(4))
    match rng.integers(7 if depth else 5):
        case 0:
            return choose(rng, [None, True, False])
        case 1:
            return int(rng.integers(-(2**63), 2**63)) >> int(rng.integers(64))
        case 2:
            return round(rng.normal() * 1000, choose(rng, [0, 2, 3]))
        case 3 | 4:
            return "".join(choose(rng, _WORDS) for _ in children)
        case 5:
            return [_json_value(rng, depth - 1) for _ in children]
    return {choose(rng, _WORDS): _json_value(rng, depth - 1) for _ in children}

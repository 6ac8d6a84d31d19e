"""Editing manifests, for the tables that pylance will not write."""

import struct
from pathlib import Path


def manifest_path(table, version):
    return Path(table) / "_versions" / f"{2**64 - 1 - version:020}.manifest"


def message_of(manifest):
    return manifest[_position(manifest) + 4 : -16]


def with_message(manifest, message):
    """The bytes of a manifest with another Manifest message."""
    return (
        manifest[: _position(manifest)] + struct.pack("<I", len(message)) + message + manifest[-16:]
    )


def with_number(manifest, field, value):
    """The bytes of a manifest with one more integer field, which overrides an earlier one."""
    return with_message(manifest, message_of(manifest) + encode([(field, value)]))


def without_fields(manifest, *numbers):
    fields = decode(message_of(manifest))
    return with_message(manifest, encode(field for field in fields if field[0] not in numbers))


def decode(message):
    """The (number, value) of each field of a message of integers and bytes."""
    fields, at = [], 0
    while at < len(message):
        key, at = _read_varint(message, at)
        value, at = _read_varint(message, at)
        if key & 7:
            value, at = message[at : at + value], at + value
        fields.append((key >> 3, value))
    return fields


def encode(fields):
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def _position(manifest):
    return struct.unpack("<q", manifest[-16:-8])[0]


def _read_varint(message, at):
    if message[at] < 128:
        return message[at], at + 1
    rest, end = _read_varint(message, at + 1)
    return message[at] & 127 | rest << 7, end


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)

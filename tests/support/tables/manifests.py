"""Editing manifests, for the tables that pylance will not write."""

import struct
from pathlib import Path


def manifest_path(table, version):
    return Path(table) / "_versions" / f"{2**64 - 1 - version:020}.manifest"


def with_number(manifest, field, value):
    """The bytes of a manifest with one more integer field, which overrides an earlier one."""
    (position,) = struct.unpack("<q", manifest[-16:-8])
    message = manifest[position + 4 : -16] + _varint(field << 3) + _varint(value)
    return manifest[:position] + struct.pack("<I", len(message)) + message + manifest[-16:]


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)

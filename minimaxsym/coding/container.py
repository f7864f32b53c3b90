"""The container of a series: magic number, version, type, name and checksums."""

import zlib

import numpy as np

from minimaxsym.coding.layout import read_series
from minimaxsym.coding.varint import ByteReader, build_corruption_error, encode_unsigned
from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array

MAGIC = b"\x89MX"
VERSION = 1
TYPES = ("f8", "i8", "f4", "f2", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "b1")
BIG_ENDIAN, NAMED = 16, 32  # added to the type's index
MAX_VALUES = 100_000_000
VALUES_PER_BYTE = 1 << 14  # denser files are padded, so that no small file can claim much memory


def write_container(values: Array, series: bytes, name: str | None) -> bytes:
    type_code = TYPES.index(values.dtype.str[1:]) + BIG_ENDIAN * (values.dtype.str[0] == ">")
    name_field = b""
    if name is not None:
        text = name.encode(errors="replace")
        type_code, name_field = type_code + NAMED, encode_unsigned(len(text)) + text
    header = MAGIC + bytes([VERSION, type_code]) + encode_unsigned(len(values)) + name_field
    body = header + _compute_checksum(header, values) + series
    body = body.ljust(len(values) // VALUES_PER_BYTE, b"\0")
    return body + _compute_crc(body)


def read_container(blob: bytes) -> tuple[Array, str | None]:
    """Return the values and their name."""
    reader = ByteReader(_extract_body(blob))
    type_code = reader.read_unsigned(BIG_ENDIAN + NAMED + len(TYPES) - 1)
    if type_code % BIG_ENDIAN >= len(TYPES):
        raise build_corruption_error("the type of the values is unknown")
    dtype = np.dtype(TYPES[type_code % BIG_ENDIAN])
    count = reader.read_unsigned(min(MAX_VALUES, VALUES_PER_BYTE * len(blob)))
    name = None
    if type_code & NAMED:
        name = reader.read_bytes(reader.read_unsigned()).decode(errors="replace")
    header, checksum = blob[: -4 - len(reader.remaining)], reader.read_bytes(4)
    values = read_series(reader, count, dtype)
    if reader.remaining.any():
        raise build_corruption_error("trailing bytes follow the values")
    if _compute_checksum(header, values) != checksum:
        raise build_corruption_error("the values do not match their checksum")
    original_dtype = dtype.newbyteorder(">" if type_code & BIG_ENDIAN else "<")
    return values.astype(original_dtype, copy=False), name


def _extract_body(blob: bytes) -> bytes:
    if not blob.startswith(MAGIC):
        raise MinimaxError(
            "These data do not begin with minimaxsym's magic number. "
            "Give the output of `compress`, unchanged."
        )
    if len(blob) > len(MAGIC) and blob[len(MAGIC)] != VERSION:
        raise MinimaxError(
            f"These data claim format version {blob[len(MAGIC)]}, and this release reads version "
            f"{VERSION}. Upgrade minimaxsym or, if they were altered, use another copy."
        )
    if _compute_crc(blob[:-4]) != blob[-4:]:
        raise build_corruption_error("the bytes do not match their checksum")
    return blob[len(MAGIC) + 1 : -4]


def _compute_checksum(header: bytes, values: Array) -> bytes:
    little_endian = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    return _compute_crc(little_endian.view(np.uint8).data, zlib.crc32(header))


def _compute_crc(data: bytes | memoryview, initial: int = 0) -> bytes:
    return zlib.crc32(data, initial).to_bytes(4, "little")

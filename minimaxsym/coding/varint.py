"""Variable-length integers, and a bounds-checked reader of compressed data."""

import numpy as np

from minimaxsym.errors import MinimaxError


def build_corruption_error(symptom: str) -> MinimaxError:
    return MinimaxError(
        f"The compressed data are cut short or altered: {symptom}. Use another copy."
    )


def encode_unsigned(number: int) -> bytes:
    """Encode as LEB128: seven bits per byte, lowest first, the top bit set where more follow."""
    if number < 128:
        return bytes([number])
    return bytes([number & 127 | 128]) + encode_unsigned(number >> 7)


def encode_signed(number: int) -> bytes:
    """Encode as zigzag LEB128."""
    return encode_unsigned(2 * number if number >= 0 else -2 * number - 1)


class ByteReader:
    """Reads fields from the front of `data`; `remaining` is the unread part."""

    def __init__(self, data: bytes) -> None:
        self.remaining = np.frombuffer(bytearray(data), np.uint8)  # the kernel needs it writable

    def read_bytes(self, count: int) -> bytes:
        if not 0 <= count <= len(self.remaining):
            raise build_corruption_error("a part runs past the end")
        field, self.remaining = self.remaining[:count], self.remaining[count:]
        return field.tobytes()

    def read_unsigned(self, maximum: int = 2**64 - 1) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self.read_bytes(1)[0]
            number |= (byte & 127) << shift
            if number > maximum:
                break
            if byte < 128:
                return number
        raise build_corruption_error("a field is out of range")

    def read_signed(self) -> int:
        number = self.read_unsigned()
        return -(number >> 1) - 1 if number & 1 else number >> 1

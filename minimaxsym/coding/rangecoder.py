"""A range coder in which each function both encodes and decodes. Frozen with the format.

The functions run compiled or interpreted, so no integer may leave the range of int64. `coder` is
an array of the four registers below, and `data` is the coded bytes.
"""

type Buffer[T] = memoryview[T]  # a NumPy array when compiled

# When decoding, LOW is the offset of the code from the interval's lower bound.
LOW, WIDTH, POSITION, DECODING = range(4)
TOTAL_BITS = 32
TOTAL = 1 << TOTAL_BITS  # probabilities are counts out of this
REGISTER_BYTES = 7
TOP = 1 << 8 * REGISTER_BYTES
BOTTOM = TOP >> 8
FLUSH_BYTES = 2


def start_coder(coder: Buffer[int], data: Buffer[int]) -> None:
    coder[WIDTH] = TOP
    if coder[DECODING]:
        for _ in range(REGISTER_BYTES):
            _shift_byte(coder, data)


def finish_coder(coder: Buffer[int], data: Buffer[int]) -> int:
    """Flush the coder so that any bytes may follow the code, and return the code's length."""
    if coder[DECODING]:
        return coder[POSITION] - REGISTER_BYTES + FLUSH_BYTES
    _add_to_low(coder, data, (TOP >> 8 * FLUSH_BYTES) - 1)
    for _ in range(FLUSH_BYTES):
        _shift_byte(coder, data)
    return coder[POSITION]


def peek_count(coder: Buffer[int]) -> int:
    """Return a cumulative count that lies in the next symbol's interval."""
    return min(coder[LOW] // (coder[WIDTH] >> TOTAL_BITS), TOTAL - 1)


def narrow_interval(coder: Buffer[int], data: Buffer[int], first: int, end: int) -> None:
    """Code the symbol whose interval of cumulative counts is [`first`, `end`)."""
    unit = coder[WIDTH] >> TOTAL_BITS
    width = unit * (end - first)
    if coder[DECODING]:
        # Only a corrupt code can lie past the interval; the cap keeps its register in range.
        coder[LOW] = min(coder[LOW] - unit * first, width - 1)
    else:
        _add_to_low(coder, data, unit * first)
    while width < BOTTOM:
        _shift_byte(coder, data)
        width <<= 8
    coder[WIDTH] = width


def code_flag(coder: Buffer[int], data: Buffer[int], flag: bool, count: int) -> bool:
    """Code a flag that is set with probability count / TOTAL."""
    if coder[DECODING]:
        flag = peek_count(coder) < count
    narrow_interval(coder, data, 0 if flag else count, count if flag else TOTAL)
    return flag


def code_bits(coder: Buffer[int], data: Buffer[int], number: int, length: int) -> int:
    """Code the lowest `length` bits of `number`, at one bit each."""
    result = 0
    while length > 0:
        chunk_length = min(length, 24)
        length -= chunk_length
        unused_bits = TOTAL_BITS - chunk_length
        chunk = (
            peek_count(coder) >> unused_bits
            if coder[DECODING]
            else (number >> length) & ((1 << chunk_length) - 1)
        )
        narrow_interval(coder, data, chunk << unused_bits, (chunk + 1) << unused_bits)
        result = result << chunk_length | chunk
    return result


def code_literal(coder: Buffer[int], data: Buffer[int], number: int) -> int:
    """Code |`number`| < 2**62 without a model: its bit length, its sign and its lower bits."""
    length = min(code_bits(coder, data, count_bits(abs(number)), 6), 62)
    if length == 0:
        return 0
    negative = code_bits(coder, data, 1 if number < 0 else 0, 1)
    magnitude = 1 << (length - 1) | code_bits(coder, data, abs(number), length - 1)
    return -magnitude if negative else magnitude


def count_bits(number: int) -> int:
    length = 0
    while number >> length:
        length += 1
    return length


def _add_to_low(coder: Buffer[int], data: Buffer[int], amount: int) -> None:
    coder[LOW] += amount
    if coder[LOW] >= TOP:
        coder[LOW] -= TOP
        carry_index = coder[POSITION] - 1
        while data[carry_index] == 255:
            data[carry_index] = 0
            carry_index -= 1
        data[carry_index] += 1


def _shift_byte(coder: Buffer[int], data: Buffer[int]) -> None:
    position = coder[POSITION]
    if coder[DECODING]:
        coder[LOW] = coder[LOW] << 8 | (data[position] if position < len(data) else 0)
    else:
        data[position] = coder[LOW] // BOTTOM
        coder[LOW] = (coder[LOW] & (BOTTOM - 1)) << 8
    coder[POSITION] = position + 1

"""Coding an integer under a Student-t distribution, by + − × ÷ and sqrt. Frozen with the format.

The tail beyond z is tabulated against w = 2 / (2 + z), which maps the whole half-line to
(0, 1]. Every step from z to a count is monotone in IEEE arithmetic, so intervals never overlap.
"""

from functools import cache

import numpy as np

from minimaxsym.coding.rangecoder import (
    DECODING,
    TOTAL,
    Buffer,
    code_bits,
    code_literal,
    narrow_interval,
    peek_count,
)
from minimaxsym.numerics.arrays import FloatArray

# Between two of these, using the lower one costs under 0.0003 bits a value.
DEGREES = (*range(1, 33), 48, 64, 96, 128, 256, 512, 1024, 4096, 65536)
TABLE_INTERVALS = 256
ROW_LENGTH = TABLE_INTERVALS + 2  # the last count is repeated, so that w = 1 needs no special case
HALF = TOTAL // 2 - 8
ESCAPE = 2 * HALF  # the counts from here up signal a value whose interval is empty


@cache
def build_tail_table() -> FloatArray:
    """For each of DEGREES, tabulate the cumulative counts at equally spaced w from 0 to 1."""
    w = (np.arange(TABLE_INTERVALS) + 0.5) / TABLE_INTERVALS
    z = 2.0 / w - 2.0
    table = np.full((len(DEGREES), ROW_LENGTH), float(HALF))
    for row, degrees in zip(table, DEGREES, strict=True):
        mass = 1.0 / (w * w)
        factor = np.sqrt(degrees / (degrees + z * z))
        with np.errstate(under="ignore"):
            for bit in reversed(f"{degrees + 1:b}"):  # mass *= factor ** (degrees + 1)
                mass = mass * factor if bit == "1" else mass
                factor = factor * factor
            cumulative = np.cumsum((mass * float(1 << 40)).astype(np.int64))
        row[0] = 0.0
        row[1:-1] = np.floor(cumulative / cumulative[-1] * HALF)
    return table.ravel()


def code_student(
    coder: Buffer[int],
    data: Buffer[int],
    tails: Buffer[float],
    number: int,
    fraction: float,
    scale: float,
) -> int:
    """Code `number` = floor(fraction + scale × t). `tails` is the table's row for t."""
    shift, width = 0, 1.0
    while scale >= 2048.0 * width:  # the density is locally flat, so low bits are sent raw
        shift += 8
        width *= 256.0
    slope = width / scale
    offset = fraction / scale
    cell_limit = 1 << min(30, 62 - shift)
    if coder[DECODING]:
        cell, first, end = _find_cell(tails, peek_count(coder), slope, offset, cell_limit)
    else:
        cell = number >> shift
        first = _count_below(tails, cell, slope, offset, cell_limit)
        end = _count_below(tails, cell + 1, slope, offset, cell_limit)
    if first == end:
        narrow_interval(coder, data, ESCAPE, TOTAL)
        return code_literal(coder, data, number)
    narrow_interval(coder, data, first, end)
    return cell << shift | code_bits(coder, data, number, shift)


def _count_below(
    tails: Buffer[float], cell: int, slope: float, offset: float, cell_limit: int
) -> int:
    if abs(cell) >= cell_limit:
        return 0 if cell < 0 else ESCAPE
    z = float(cell) * slope - offset
    position = 2.0 * TABLE_INTERVALS / (2.0 + abs(z))
    index = int(position)
    tail = int(tails[index] + (position - index) * (tails[index + 1] - tails[index]))
    return tail if z < 0.0 else ESCAPE - tail


def _find_cell(
    tails: Buffer[float], count: int, slope: float, offset: float, cell_limit: int
) -> tuple[int, int, int]:
    """Return the cell whose interval contains `count`, and that interval (empty for an escape)."""
    if count >= ESCAPE:
        return 0, 0, 0
    estimate = (_estimate_quantile(tails, count) + offset) / slope
    low = int(min(max(estimate + cell_limit, 0.0), 2.0 * cell_limit - 1.0)) - cell_limit
    high = low + 1
    first = _count_below(tails, low, slope, offset, cell_limit)
    end = _count_below(tails, high, slope, offset, cell_limit)
    if first > count:  # the estimate can miss where a cell has very few counts
        low, first, high, end = -cell_limit, 0, low, first
    elif end <= count:
        low, first, high, end = high, end, cell_limit, ESCAPE
    while high - low > 1:
        middle = (low + high) >> 1
        middle_count = _count_below(tails, middle, slope, offset, cell_limit)
        if middle_count <= count:
            low, first = middle, middle_count
        else:
            high, end = middle, middle_count
    return low, first, end


def _estimate_quantile(tails: Buffer[float], count: int) -> float:
    tail = float(min(count + 1, ESCAPE - count))
    index, step = 0, TABLE_INTERVALS // 2
    while step:
        index += step if tails[index + step] < tail else 0
        step >>= 1
    position = index + (tail - tails[index]) / (tails[index + 1] - tails[index])
    magnitude = 2.0 * TABLE_INTERVALS / position - 2.0
    return -magnitude if count < HALF else magnitude

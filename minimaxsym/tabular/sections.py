"""Text files in sections under lines such as `[AM Values]`, which are chosen as sheets are."""

import re

from minimaxsym.tabular.grid import SAMPLE_BYTES, LayoutError
from minimaxsym.tabular.spellings import is_value, normalize_name

_HEADING = re.compile(rb"^[ \t]*\[([A-Za-z][^\[\]\n,]{0,80})\][ \t\r,;]*$", re.MULTILINE)


def find_part(names: list[str], requested: str, kind: str) -> int:
    """Return the index of the sheet or section that has the name or the number `requested`."""
    for keys, key in [
        (names, requested),
        (list(map(normalize_name, names)), normalize_name(requested.strip("[]"))),
        ([str(i + 1) for i in range(len(names))], requested),
    ]:
        if keys.count(key) > 1:
            numbers = ", ".join(str(i) for i, other in enumerate(keys, 1) if other == key)
            raise LayoutError(f"several {kind}s are named {requested!r}. Give one of: {numbers}.")
        if key in keys:
            return keys.index(key)
    raise LayoutError(f"there is no {kind} {requested!r}. It has: {', '.join(names)}.")


def select_section(data: bytes, requested: str | None) -> tuple[bytes, list[str]]:
    """Return the chosen section, below empty lines that keep its row numbers, and notes."""
    first = _HEADING.search(data[:SAMPLE_BYTES])
    headings = list(_HEADING.finditer(data)) if first else []
    # A single pair of brackets below a name holds its unit.
    if first is None or (len(headings) == 1 and data[: first.start()].strip()):
        if requested is not None:
            raise LayoutError(f"this is not a workbook, and has no sheet or section {requested!r}.")
        return data, []
    bounds = [(0, first.start(), "start")] + [
        (heading.end(), end, heading[1].decode().strip())
        for heading, end in zip(
            headings, [*(heading.start() for heading in headings[1:]), len(data)], strict=True
        )
    ]
    sections = [s for s in bounds if _has_values(data[s[0] : min(s[1], s[0] + SAMPLE_BYTES)])]
    names = [name for _, _, name in sections]
    if requested is None and len(sections) != 1:
        if not sections:
            return data, []
        longest = max(sections, key=lambda section: section[1] - section[0])[2]
        raise LayoutError(
            f"several sections hold numbers: {', '.join(f'[{name}]' for name in names[:30])}. "
            f"Choose one, as in --section {longest!r}."
        )
    start, end, name = sections[find_part(names, requested or "1", "section")]
    others = ", ".join(f"[{other}]" for other in names[:30] if other != name)
    notes = [f"Only [{name}] is read; nothing in {others} is applied to it."] if others else []
    return b"\n" * data.count(b"\n", 0, start) + data[start:end], notes


def _has_values(text: bytes) -> bool:
    lines = (line for line in text.decode(errors="replace").splitlines() if line[:1] != "#")
    return any(is_value(word) for line in lines for word in re.split(r"[\s,;|]+", line))

"""Break LaTeX formulas into lines, from an estimate of each part's width in ems.

A line breaks at a relation, or else between terms, or else between factors. A part that is wider
than a line by itself is opened: its brackets get a fixed size, and a fraction becomes a product.
"""

import re
from dataclasses import dataclass, replace

TIMES = "\u2062"  # marks a product, at which a line may break; it is never output

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\\\(?:\[\w+\])?|\\[A-Za-z]+|\\.|.", re.DOTALL)
_RELATIONS = {"=", "<", ">", ":", r"\leq", r"\geq", r"\neq", r"\to"}
_BREAKS = (_RELATIONS, {"+", "-"}, {TIMES})  # in order of preference
_OPERATORS = {r"\sum": 1.65, r"\prod": 1.5, r"\max": 2.1, r"\min": 1.9}  # with limits below
_WIDTHS = {
    **dict.fromkeys((" ", TIMES, r"\displaystyle", r"\limits", "&"), 0.0),
    **dict.fromkeys("()[]ijlt", 0.4),
    **dict.fromkeys(("|", "'", r"\lvert", r"\rvert"), 0.28),
    **dict.fromkeys("+-", 1.22),
    **dict.fromkeys(_RELATIONS, 1.34),
    **dict.fromkeys((r"\log", r"\exp", r"\sin", r"\cos", r"\tan", r"\inf"), 1.65),
    **dict.fromkeys((r"\sinh", r"\cosh", r"\tanh"), 2.1),
    **dict.fromkeys(("m", "M", "W", r"\quad", r"\infty", r"\cdot", r"\mid", r"\circ"), 1.0),
    **{r"\,": 0.17, r"\;": 0.28, r"\!": -0.17, r"\int": 1.0, r"\times": 1.22, r"\ldots": 1.4},
    **_OPERATORS,
}
_TEXT_COMMANDS = (r"\text", r"\operatorname")
_SCRIPT_SCALE = 0.76
_INDENT = 2.3  # of a continuation line, with its leading operator
_CASES_MARGIN = 2.2


@dataclass(frozen=True)
class _Box:
    """One part of a formula, with any subscript and superscript."""

    head: str  # its first token
    source: str
    width: float
    parts: tuple[list[_Box], ...] = ()  # a fraction's two rows; what brackets or a root enclose
    brackets: tuple[str, str] = ("", "")
    scripts: str = ""


@dataclass(frozen=True)
class _Fragment:
    """Source that stays on one line."""

    source: str
    width: float
    is_factor: bool = False  # so a line that starts with it needs a multiplication sign

    def __add__(self, other: _Fragment) -> _Fragment:
        return _Fragment(self.source + other.source, self.width + other.width, self.is_factor)


def measure_width(latex: str) -> float:
    """The estimated width of a displayed formula, in ems."""
    return _join_boxes(_parse_formula(latex)).width


def break_equation(left: str, right: str, max_width: float) -> str:
    """`left = right`, or `right` alone if `left` is empty, in lines of at most `max_width` ems."""
    equation = f"{left} = {right}" if left else right
    if measure_width(equation) <= max_width:
        return equation.replace(TIMES, "")
    if left and (left_width := measure_width(left)) < max_width / 4:
        first, *rest = _break_lines(_parse_formula(right), max_width - left_width - _WIDTHS["="])
        rows = [f"{left} = {{}} &{first}", *(_indent_line(line) for line in rest)]
    else:
        first, *rest = _break_lines(_parse_formula(left or right), max_width)
        rows = [f"&{first}", *(rf"&\quad {line}" for line in rest)]
        if left:
            first, *rest = _break_lines(_parse_formula(right), max_width - _INDENT)
            rows += [rf"&\quad = {first}", *(_indent_line(line, r"\quad ") for line in rest)]
    return _stack_rows(rows).replace(TIMES, "")


def _indent_line(line: str, margin: str = "") -> str:
    """A row that continues a side is indented further than one that starts the next."""
    return f"&{margin}{line}" if line.startswith("=") else rf"&{margin}\quad {line}"


def _stack_rows(rows: list[str]) -> str:
    if len(rows) == 1:
        return rows[0].replace("{} &", "", 1) if "{} &" in rows[0] else rows[0].removeprefix("&")
    return r"\begin{aligned} " + r" \\ ".join(rows) + r" \end{aligned}"


def _break_lines(boxes: list[_Box], max_width: float) -> list[str]:
    lines: list[_Fragment] = []
    for fragment in _split_boxes(boxes, max_width - _INDENT * (len(boxes) > 1)):
        if lines and lines[-1].width + fragment.width <= max_width:
            lines[-1] += fragment
        else:
            sign = r"\times " if lines and fragment.is_factor else ""
            source = re.sub(rf"^(?:[ {TIMES}]|\\,|\\cdot\b)+", "", fragment.source)
            lines.append(_Fragment(sign + source, fragment.width + _INDENT * bool(lines)))
    # Unlike \left, a bracket of fixed size has no space before it to remove.
    return [line.source.strip().replace(r"\!\big", r"\big") for line in lines]


def _split_boxes(boxes: list[_Box], max_width: float) -> list[_Fragment]:
    """The longest fragments that fit, split at the outermost and most preferred places."""
    whole = _join_boxes(boxes)
    if whole.width <= max_width:
        return [whole]
    visible = [index for index, box in enumerate(boxes) if box.width]
    for breaks in _BREAKS:
        starts = [i for i in range(visible[0] + 1, len(boxes)) if boxes[i].head in breaks]
        if starts:
            ranges = zip([0, *starts], [*starts, len(boxes)], strict=True)
            return [f for start, end in ranges for f in _split_boxes(boxes[start:end], max_width)]
    index = max(visible, key=lambda i: boxes[i].width)
    before, after = _join_boxes(boxes[:index]), _join_boxes(boxes[index + 1 :])
    inner = _open_box(boxes[index], max(max_width - max(before.width, after.width), max_width / 2))
    inner[0] = before + inner[0]
    inner[-1] += after
    return inner


def _open_box(box: _Box, max_width: float) -> list[_Fragment]:
    match box.head:
        case r"\left":
            return _enclose_boxes(box.parts[0], *box.brackets, box.scripts, max_width)
        case r"\sqrt":
            return _enclose_boxes(box.parts[0], "[", "]", "^{1/2}", max_width)
        case r"\frac":
            numerator, denominator = box.parts
            divisor = _enclose_boxes(denominator, "[", "]", "^{-1}", max_width)
            if _join_boxes(numerator).source == "1":
                return divisor
            divisor[0] = replace(divisor[0], is_factor=True)
            if any(b.head in ("+", "-", r"\int", *_OPERATORS) for b in numerator):
                return _enclose_boxes(numerator, "[", "]", "", max_width) + divisor
            return _split_boxes(numerator, max_width) + divisor
        case r"\begin{cases}":
            return [_Fragment(_break_cases(box.parts, max_width - _CASES_MARGIN), max_width)]
    return [_Fragment(box.source, box.width)]


def _enclose_boxes(
    boxes: list[_Box], opening: str, closing: str, scripts: str, max_width: float
) -> list[_Fragment]:
    closing_width = 0.75 + measure_width("{}" + scripts)
    fragments = _split_boxes(boxes, max_width - max(closing_width, 1))
    size = "bigg" if _is_tall(_join_boxes(boxes).source) else "big"
    fragments[0] = _Fragment(rf"\{size}l{opening} ", 0.75) + fragments[0]
    fragments[-1] += _Fragment(rf" \{size}r{closing}{scripts}", closing_width)
    return fragments


def _break_cases(cells: tuple[list[_Box], ...], max_width: float) -> str:
    """Cases beside their conditions or, if those are long, above them."""
    values, conditions = cells[::2], cells[1::2]
    condition_width = max(_join_boxes(condition).width for condition in conditions)
    is_beside, rows = condition_width < max_width / 5, []
    for value, condition in zip(values, conditions, strict=True):
        if is_beside:
            lines = _break_lines(value, max_width - condition_width)
        else:
            lines = _break_lines([*value, *_parse_formula(",")], max_width)
            tests = _break_lines(condition, max_width - 2)
            if len(lines) == 1 and _join_boxes(value + condition).width + 1.5 < max_width:
                lines[0] += rf" \quad {tests.pop(0)}"
            lines += [rf"\quad {test}" for test in tests]
        row = _stack_rows([f"&{lines[0]}", *(rf"&\quad {line}" for line in lines[1:])])
        rows.append(f"{row} &{_join_boxes(condition).source}" if is_beside else row)
    return r"\begin{cases} " + r" \\[2ex] ".join(rows) + r" \end{cases}"


def _join_boxes(boxes: list[_Box]) -> _Fragment:
    source = "".join(box.source for box in boxes)
    return _Fragment(source, sum(box.width for box in boxes), source.startswith(TIMES))


def _is_tall(source: str) -> bool:
    return any(command in source for command in (r"\frac", r"\sum", r"\prod", r"\int", "cases"))


def _parse_formula(latex: str) -> list[_Box]:
    return _read_boxes(_TOKEN.findall(latex)[::-1], (), 0)


def _read_boxes(tokens: list[str], ends: tuple[str, ...], style: int) -> list[_Box]:
    """The boxes before one of `ends`. `style` is 0 in a display, 1 in text and 2 in a script."""
    boxes: list[_Box] = []
    while tokens and not tokens[-1].startswith(ends):
        style = 0 if tokens[-1] == r"\displaystyle" else style
        box = _read_box(tokens, style)
        scripts, widths = "", [0.0]
        while tokens and tokens[-1] in "_^":
            scripts += tokens.pop() + (script := _read_box(tokens, 2)).source
            widths.append(script.width * (_SCRIPT_SCALE if style < 2 else 0.85) + 0.05)
        is_stacked = box.head in _OPERATORS and style == 0
        width = max(box.width, *widths) if is_stacked else box.width + max(widths)
        boxes.append(replace(box, source=box.source + scripts, width=width, scripts=scripts))
    return boxes


def _read_box(tokens: list[str], style: int) -> _Box:
    head = tokens.pop()
    if head == "{":
        boxes = _read_boxes(tokens, ("}",), style)
        inner = _join_boxes(boxes)
        return _Box(head, head + inner.source + tokens.pop(), inner.width, (boxes,))
    if head == r"\left":
        opening, boxes = tokens.pop(), _read_boxes(tokens, (r"\right",), style)
        inner, right, closing = _join_boxes(boxes), tokens.pop(), tokens.pop()
        padding = 0.8 if style == 2 else 1.75 if _is_tall(inner.source) else 1.1
        source = head + opening + inner.source + right + closing
        return _Box(head, source, inner.width + padding, (boxes,), (opening, closing))
    if head == r"\frac":
        rows = _read_box(tokens, max(style, 1)), _read_box(tokens, max(style, 1))
        width = max(row.width for row in rows) * (0.72 if style == 1 else 1) + 0.24
        return _Box(
            head, head + rows[0].source + rows[1].source, width, rows[0].parts + rows[1].parts
        )
    if head == r"\begin{cases}":
        cells, source = [], head
        while not source.endswith(r"\end{cases}"):
            cells.append(_read_boxes(tokens, ("&", "\\\\", r"\end{cases}"), 1))
            source += _join_boxes(cells[-1]).source + tokens.pop()
        width = sum(max(_join_boxes(cell).width for cell in cells[k::2]) for k in (0, 1))
        return _Box(head, source, width + _CASES_MARGIN, tuple(cells))
    if head[0] == "\\" and head[1:].isalpha() and tokens[-1:] == ["{"] and head not in _WIDTHS:
        argument = _read_box(tokens, style)
        width = argument.width + (head == r"\sqrt")
        width = 0.5 * (len(argument.source) - 2) if head in _TEXT_COMMANDS else width
        is_command = head.startswith(
            (r"\math", r"\sqrt", r"\bar", r"\hat", r"\tilde", *_TEXT_COMMANDS)
        )
        return _Box(head, head + argument.source, width + 0.6 * (not is_command), argument.parts)
    is_tight = style == 2 and (head in _RELATIONS or head in "+-")
    default = 0.8 if head.isupper() else 0.6 if head[0] == "\\" else 0.52
    return _Box(head, head, 0.8 if is_tight else _WIDTHS.get(head, default))

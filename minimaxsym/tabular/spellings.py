"""What the text of a cell can mean. Upper-case patterns that are strings also run in Polars."""

import re
import unicodedata
from enum import StrEnum
from functools import lru_cache

from minimaxsym.tabular.options import NEUTRAL_THOUSANDS, OPPOSITE_MARK

type Row = list[str]


class Status(StrEnum):
    """What a mark or a label says about a value."""

    OBSERVED = "observed"
    LEFT = "left-censored"
    RIGHT = "right-censored"
    CENSORED = "censored"  # the option gives the direction
    DETECTED = "detected"  # observed, where the others are left-censored


def _build_number_pattern(decimal: str) -> str:
    thousands = OPPOSITE_MARK[decimal] + NEUTRAL_THOUSANDS
    integer = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+)"
    fraction = f"[{decimal}][0-9]+"
    trailing_point = r"|[0-9]+\." if decimal == "." else ""
    return f"^[-+−]?(?:{integer}(?:{fraction})?|{fraction}{trailing_point})(?:[eE][-+−]?[0-9]+)?$"


# Numbers and missing cells

MISSING = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A"),
    *(mark * length for mark in "*-" for length in range(3, 11)),
)
MISSING_CODE = r"-9{2,}(?:\.[09]+)?"
DECLARED_MISSING = (
    rf"(?i)missing\b[^\n\d.]{{0,40}}?({MISSING_CODE})(?!\d)"
    rf"|({MISSING_CODE})[ =:]+(?:\w+ ){{0,2}}?(?:missing|no data)"
)
"""Captures a code in the text above the header: "Missing: -999" or "-99.99 = no data"."""
UNSAVED_FORMULA = "=..."
"""The text of a workbook's formula that has no saved value."""
NUMBER_BY_DECIMAL_MARK = {mark: _build_number_pattern(mark) for mark in ".,"}
INFINITY = "^[-+−]?(?i:inf|infinity)$"
NUMBER = "|".join([*NUMBER_BY_DECIMAL_MARK.values(), INFINITY])
QUANTITY = r"^[-+−(<>≤≥~]?\s?[$€£¥]?\s?-?[0-9][0-9.,\s]*(?:[-%)$€£°]|\s\p{L}{1,3})?$"
"""Such as $12, 5%, <0.5 and 3 kg: meant as numbers, although they cannot be parsed."""
INVISIBLE = r"\x1b\[[0-9;]*m|[\p{Cc}\p{Cf}]"
"""Terminal colour codes, control characters and zero-width characters."""

# Numbers with a mark. Each pattern's two groups are alternatives that capture the number.

_DIGITS = r"([-+−]?[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?(?:[eE][-+−]?[0-9]+)?)"
_DECIMAL = r"([0-9]*[.,][0-9]+)"
_NON_DETECT = r"(?i:n[./]?d\.?|n\.?q\.?|b[dq]l|b?lo[dq]|no[nt]?[- ]?detect(?:ed|s)?)"
MARKED_NUMBERS = (
    (Status.LEFT, rf"^(?:{_NON_DETECT}\s*)?\(?(?:<=?|≤)\s*{_DIGITS}\)?(?:\s*(?:UJ?|ND))?$"),
    (Status.LEFT, rf"^<?\s?{_NON_DETECT}(?:\s*[(@]|\s)\s*{_DIGITS}\)?$"),
    (Status.LEFT, rf"^(?:{_DIGITS}\s|{_DECIMAL})(?:UJ?|ND)$"),
    (Status.RIGHT, rf"^(?:(?:>=?|≥)\s*{_DIGITS}|{_DIGITS}\s?\+)$"),
    # Estimated values, as laboratories, the USGS and the Met Office mark them.
    (Status.OBSERVED, rf"^(?:{_DIGITS}(?:\sJ|#)|{_DECIMAL}J)$"),
    (Status.OBSERVED, rf"^E\s?{_DECIMAL}$"),
)
MARKED_NUMBER = "|".join(pattern for _, pattern in MARKED_NUMBERS)
FOOTNOTED_NUMBER = rf"^{_DIGITS}\s?(\*+|[†‡$|]+)$"
"""Life tables mark censored values in this way, and weather records mark estimated ones."""
BOUND_WITHOUT_LIMIT = (
    rf"^(?:{_NON_DETECT}|U|(?i:trace|tntc|below .*|censored)|[<>≤≥]\s*[A-Za-z. ]*)$"
)
MALFORMED_BOUND = r"^[<>≤≥＜＞]|[<>]$|^(?:[LG]T|U|ND)\b.*\d|\d ?U.?$"
"""Such as "<0.5 mg/L": it cannot be parsed, but its row must not be dropped."""

# Columns of flags

FLAGS = {
    **dict.fromkeys(["yes", "y", "true", "t", "1", "1.0", "1,0"], True),
    **dict.fromkeys(["no", "n", "false", "f", "0", "0.0", "0,0"], False),
}
_STATUS_LABELS = {
    Status.OBSERVED: "f fail failed failure failures event observed exact uncensored notcensored "
    "dead death died broken d detect detected = e j estimated",
    Status.LEFT: "< <= ≤ nd u uj bdl bql blq <lod <loq <dl <mdl <rl nondetect nondetected "
    "notdetected undetected belowdetectionlimit lt lessthan left leftcensored",
    Status.RIGHT: "> >= ≥ + s susp suspended suspension survived survivor alive running runout "
    "unfailed notfailed gt greaterthan rc right rightcensored",
    Status.CENSORED: "c cens censor censored",
}
STATUSES = {label: status for status, text in _STATUS_LABELS.items() for label in text.split()}
"""By label, as `normalize_label` spells it."""
FLAG_NAMES = (
    (Status.OBSERVED, r"(un|not|non) ?censored"),
    (Status.LEFT, r"(non|not|un) ?detect(s|ed)?|nd|bdl|below|less than|left ?cens(ored)?"),
    (Status.RIGHT, r"right ?cens(ored)?|susp(ended|ension)?|running|alive|surviv(ed|or)|run ?out"),
    (Status.CENSORED, r"cen|cens(or|ored|oring)?"),
    (Status.DETECTED, r"detect(s|ed)?|^d [a-z]+"),  # ProUCL names them as D_Arsenic
    (Status.OBSERVED, r"^[de]$|f?status|fustat|events?|fail(ed|ures?)?|observed|delta"),
    (Status.OBSERVED, r"dead|deaths?|died"),
)
"""What yes means in a column with such a word in its name. The first match applies."""
REMARK_NAME = re.compile(r"remark|rmk|qual|flag|detect|censor|^q$", re.IGNORECASE)
CODE_NAME = re.compile(r"(^|_)cd$|code", re.IGNORECASE)
"""Such a column may hold remarks, but also the codes of places."""
_INEQUALITY = re.compile(r"(?:^|[:,;])([<≤>≥])=?(?:$|[:,;]|lo[dq]$|m?[dr]l$)")
_INEQUALITY_CODES = {"peak_cd": str.maketrans("48", "<>")}
"""By column, as the USGS defines them."""
NON_MEASUREMENT_NAME = re.compile(
    r"(^|[\W_])(cd|code|id|no|nu|year|yr|month|day|date|sample|well|site|station|limit"
    r"|[mi]?dl|[mp]?[rq]l|lo[dq])$",
    re.IGNORECASE,
)
"""A column of numbers that a remark does not qualify."""

# Rows that are not data

SUMMARY_LABEL = re.compile(
    r"((grand|annual|overall|year(ly)?) |sub-?)?"
    r"(totals?|totale|sum|summe|gesamt|mean|average|avg|median|st(d|andard)?\.? ?dev(iation)?\.?)"
    r"( \(.*\))?:?",
    re.IGNORECASE,
)
SUMMARY_WORD = re.compile(r"\b(totals?|sum|mean|average|avg|median)\b", re.IGNORECASE)
STATISTIC_LABEL = re.compile(r"(min(imum)?|max(imum)?|count|n|sd|std|variance)\.?:?", re.IGNORECASE)
"""These may also name a site or a person, so a single such row is data."""
FIELD_FORMAT = re.compile(r"\d+[sdn]")
"""A cell of the row below the names in a USGS RDB file."""
RULE = re.compile(r":?[-=+]{2,}:?")
_UNIT = re.compile(
    r"\(.*\)|\[.*\]|.*[%‰°µμ²³].*|.*[^\W\d][\d)]?( ?/ ?| per )\w.*|[\w .]*[^\W\d]\^?-[123]"
    r"|deg(rees?)?.?\w?"
    r"|[kcmun]?(m|g|l|s|w|v|pa|hz)\^?[23]?|(in(ch(es)?)?|ft|feet|mi|miles|met(re|er)s)\^?[23]?"
    r"|h|hrs?|hours?|min(ute)?s?|sec(ond)?s?|days?|weeks?|months?|y(ea)?rs?|cycles|lbs?|tons?"
    r"|pp[mbt]v?|cfs|cumecs?|cms|[hg]pa|m?bar|[pk]si|[km]?(n|j|wh)|volts?|ntu|mph|kts?|knots"
    r"|c|celsius|kelvin|percent|usd|eur|gbp|[$€£]|units?|avg|smp|tot",
    re.IGNORECASE,
)
# Written instead of a measurement. If one were taken for a name, a value would be silently lost.
_PLACEHOLDER = re.compile(
    r"n\.a\.|dry|none|missing|unknown|#.*[!?]|(not|no|non)[ -].*|(about|approx\.?|ca?\.) ?[\d.,]+",
    re.IGNORECASE,
)
_MEASUREMENT = re.compile(r"[<>≤≥]|[\d.,]+ ?%|\d*[.,]\d+ ")
_VALUE = re.compile(f"{NUMBER}|{MARKED_NUMBER}|{FOOTNOTED_NUMBER}")
_NUMBER = re.compile(NUMBER)
_COMMENT = re.compile(r"#+\s|#+$|//|```")
_CACHED_CELLS = 4096  # each trial of a delimiter classifies the same cells


def is_number(cell: str) -> bool:
    """Whether `cell` is a number under either decimal mark."""
    return _NUMBER.match(cell) is not None


@lru_cache(_CACHED_CELLS)
def is_value(cell: str) -> bool:
    """Whether `cell` is a number, with or without a mark."""
    return _VALUE.match(cell) is not None


def is_bound_without_limit(cell: str) -> bool:
    return re.match(BOUND_WITHOUT_LIMIT, cell) is not None


@lru_cache(_CACHED_CELLS)
def is_name(cell: str) -> bool:
    """Whether `cell` could name a column of numbers: "24h rain" could, "<0.5" could not."""
    letters = r"[^\W\d_]{3}" if re.match(r"\W*\d", cell) else r"[^\W\d_]"
    if not re.search(letters, cell) or is_value(cell) or _PLACEHOLDER.fullmatch(cell):
        return False
    return cell in ("U", "censored", "Censored", "CENSORED") or not is_bound_without_limit(cell)


def is_unit(cell: str) -> bool:
    if cell in MISSING or is_bound_without_limit(cell) or _MEASUREMENT.match(cell):
        return False
    return _UNIT.fullmatch(cell) is not None


def is_comment(row: Row) -> bool:
    """Whether `row` is a comment. Beside other cells, a lone # names a column."""
    return bool(row) and _COMMENT.match("".join(row)) is not None


def normalize_name(name: str) -> str:
    """Remove differences of letter case, spacing and Unicode form."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def normalize_label(label: str) -> str:
    """Remove differences of letter case and punctuation, and spell 2.0 as 2."""
    if is_number(label):
        return re.sub(r"[.,]0+$", "", label)
    return re.sub(r"[-./]", "", normalize_name(label)) or label


def infer_flag_status(name: str) -> Status | None:
    """Return what yes means in a column of this name, if the name says."""
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()
    return next((s for s, pattern in FLAG_NAMES if re.search(rf"\b({pattern})\b", words)), None)


def infer_inequality(key: str, column_name: str) -> Status | None:
    """Return the direction of a normalized label such as "<" or the list of codes "A:<"."""
    match = _INEQUALITY.search(key.translate(_INEQUALITY_CODES.get(column_name, {})))
    return match and STATUSES[match[1]]


def find_footnote_marks(preamble: str) -> list[str]:
    """Return the marks that the text above a header explains as those of estimated values."""
    lines = re.findall(r"(?im)^.*\b(?:estimated|provisional|adjusted|interpolated)\b.*$", preamble)
    return re.findall(r"(?<![\w*])(?:\*|[†‡$])(?![\w*])", " ".join(lines))


def quote_cell(cell: str) -> str:
    """Quote and truncate `cell` for a message."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")

"""Translate a LaTeX formula to the parser's plain syntax. No command is expanded or run.

Notation that readers interpret in different ways, such as 1/2z, is refused.
"""

import re
from collections.abc import Collection

from sympy.printing.latex import greek_letters_set

from minimaxsym.errors import MinimaxError

_MAX_NESTING = 40
_MAX_ADJACENT_LETTERS = 3
_GREEK = greek_letters_set | {"Delta", "Theta", "Lambda", "Xi", "Sigma", "Psi", "Omega"}
_IGNORED = re.compile(
    r"\$|\\[\[\]()]|\\(?:left|right)\.|\\(?:left|right|[bB]igg?[lrm]?|displaystyle|textstyle)\b"
    r"|\\(?:begin|end)\{(?:equation|displaymath)\*?\}|\\[,;:! ]|~"
)
_UPRIGHT = re.compile(r"\\(?:operatorname|mathrm|mathit|text|textrm|mbox)\s*\{([^{}]*)\}")
_INDICATOR = re.compile(r"\\(?:mathbf|mathbb|mathbbm|mathds)\s*(?:\{\s*[1I]\s*\}|[1I])_?")
_HEADING = re.compile(r"^\s*(?:[fgp](?:_\w)?\s*\([^()]*\)\s*(?:=|\\propto)|\\propto)")
_TOKEN = re.compile(
    r"\\(?:begin|end)\{d?cases\}|\\[A-Za-z]+|\\.|\d+\.?\d*|\.\d+|[A-Za-z]+|[<>]=|\S"
)
_SYNONYMS = {
    **dict.fromkeys((r"\cdot", r"\times"), "*"),
    **dict.fromkeys((r"\le", r"\leq", r"\leqslant"), "<="),
    **dict.fromkeys((r"\ge", r"\geq", r"\geqslant"), ">="),
    **dict.fromkeys((r"\dfrac", r"\tfrac"), r"\frac"),
    **dict.fromkeys((r"\quad", r"\qquad", r"\if", r"\for"), ","),
    r"\lt": "<",
    r"\gt": ">",
    r"\vert": "|",
    r"\else": r"\otherwise",
    r"\begin{dcases}": r"\begin{cases}",
    r"\end{dcases}": r"\end{cases}",
    r"\varphi": r"\phi",
    r"\varepsilon": r"\epsilon",
    r"\vartheta": r"\theta",
    r"\varrho": r"\rho",
    r"\arctan": r"\atan",
    r"\sgn": r"\sign",
}
_WORDS = {"if", "for", "else", "otherwise", "and", "prev", "arctan", "sgn"}
_BRACKETS = {"(": ")", "[": "]", "{": "}", r"\{": r"\}"}
_BARS = {"|": "|", r"\lvert": r"\rvert"}
_RELATIONS = ("<", "<=", ">", ">=")


def is_latex(text: str) -> bool:
    return any(character in text for character in "\\{$")


def translate_latex(text: str, function_names: Collection[str]) -> str:
    """The same formula or inequality with explicit products, for `parse_expression`."""
    functions = {f"\\{name}": name for name in function_names if name not in _GREEK}
    functions[r"\Gamma"] = "gamma"
    text = re.sub(r"\\\\(?:\[[\d.]+[a-z]{2}\])?", " ; ", text)  # the end of a row of cases
    words = {word.strip() for word in _UPRIGHT.findall(text)} - _WORDS
    names = _GREEK | {word for word in words if word.isalpha() and len(word) > 1}
    text = _UPRIGHT.sub(r" \1 ", _INDICATOR.sub(r"\\indicator ", text))
    text = _HEADING.sub("", _IGNORED.sub(" ", text)).strip().rstrip(".,")
    tokens = []
    for token in _TOKEN.findall(text):
        if token in _WORDS or token in names or f"\\{token}" in functions:
            token = f"\\{token}"
        if token.isalpha() and len(token) > _MAX_ADJACENT_LETTERS:
            raise MinimaxError(
                f"{token} would be a product of letters: write \\mathrm{{{token}}} for one name"
            )
        tokens += list(token) if token.isalpha() else [_SYNONYMS.get(token, token)]
    return _LatexReader(tokens, functions, names).read_formula()


class _LatexReader:
    """A recursive-descent reader. Each method returns plain text that is safe as an operand."""

    def __init__(self, tokens: list[str], functions: dict[str, str], names: set[str]) -> None:
        self.tokens, self.functions, self.names = tokens[::-1], functions, names
        self.exponent_depth = 0
        self.closers: list[str] = []

    def read_formula(self) -> str:
        """A value or a condition, or a value followed by where it holds."""
        formula = self._read_condition()
        if self._skip_separators():
            condition = self._read_conditions()
            is_condition = any(f" {relation} " in formula for relation in _RELATIONS)
            is_condition &= " if " not in formula
            formula = (
                f"{formula} and {condition}" if is_condition else f"{formula} if {condition} else 0"
            )
        self._expect_token("")
        return formula

    @property
    def _next_token(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def _accept_token(self, *expected: str) -> str:
        return self.tokens.pop() if self.tokens and self._next_token in expected else ""

    def _expect_token(self, expected: str) -> None:
        if self._next_token != expected:
            actual = repr(self._next_token) if self.tokens else "the end"
            raise MinimaxError(
                f"expected {repr(expected) if expected else 'the end'}, not {actual}"
            )
        self._accept_token(expected)

    def _skip_separators(self) -> bool:
        count = len(self.tokens)
        while self._accept_token(",", "&", r"\and"):
            pass
        return len(self.tokens) < count

    def _read_conditions(self) -> str:
        conditions = [self._read_condition()]
        while self._skip_separators() and self._next_token not in (";", r"\end{cases}"):
            conditions.append(self._read_condition())
        return " and ".join(conditions)

    def _read_condition(self) -> str:
        text = self._read_sum()
        if self._accept_token(r"\in"):
            if not self._accept_token("(", "["):
                raise MinimaxError(r"\in takes an interval, such as (0, \infty)")
            lower = self._read_sum()
            self._expect_token(",")
            upper = self._read_sum()
            self._expect_token("]" if self._next_token == "]" else ")")
            return f"{lower} < {text} < {upper}"
        while relation := self._accept_token(*_RELATIONS):
            text += f" {relation} {self._read_sum()}"
        return text

    def _read_sum(self) -> str:
        text = self._accept_token("+", "-") + self._read_product()
        while operator := self._accept_token("+", "-"):
            text += operator + self._read_product()
        return text

    def _read_product(self) -> str:
        text, operator = self._read_power(), ""
        while self._next_token in ("*", "/") or self._starts_factor():
            if operator == "/" and self._starts_factor():
                raise MinimaxError(r"a product after / is ambiguous: use brackets or \frac")
            operator = self._accept_token("*", "/") or "*"
            text += operator + self._read_power()
        return text

    def _starts_factor(self) -> bool:
        token = self._next_token
        if token in ("", *self.closers[-1:], r"\}", r"\and", r"\in", r"\otherwise", r"\end{cases}"):
            return False
        return token in (*_BRACKETS, *_BARS) or token[0] in "\\." or token.isalnum()

    def _read_power(self) -> str:
        base = self._read_atom()
        if not self._accept_token("^"):
            return base
        self.exponent_depth += 1
        exponent = self._read_argument()
        self.exponent_depth -= 1
        return f"{base}**{exponent}"

    def _read_argument(self, splits_digits: bool = False) -> str:
        r"""A braced group or one character, as TeX takes after ^ or \frac."""
        token = self._next_token
        if token[:1].isdigit() and len(token) > 1:
            if not splits_digits:
                raise MinimaxError(f"the exponent {token} needs braces: TeX raises one digit")
            self.tokens[-1:] = [token[1:], token[0]]
        return self._read_atom(takes_subscript=False)

    def _read_atom(self, takes_subscript: bool = True) -> str:
        if not self.tokens:
            raise MinimaxError("it ends where a value is expected")
        token = self.tokens.pop()
        if len(self.closers) > _MAX_NESTING:
            raise MinimaxError(f"it is nested more than {_MAX_NESTING} deep")
        if token in _BRACKETS:
            return f"({self._read_enclosed(_BRACKETS[token])})"
        if token in _BARS:
            return f"abs({self._read_enclosed(_BARS[token])})"
        if token == r"\frac":
            return f"({self._read_argument(True)}/{self._read_argument(True)})"
        if token == r"\sqrt":
            degree = self._read_enclosed("]") if self._accept_token("[") else "2"
            return f"({self._read_argument()}**(1/({degree})))"
        if token == r"\indicator":
            return f"(1 if {self._read_argument()} else 0)"
        if token == r"\begin{cases}":
            return self._read_cases()
        if token in self.functions or (token == r"\phi" and self._next_token == "("):
            if token == r"\phi" and self.exponent_depth:
                raise MinimaxError(r"\phi( in an exponent is ambiguous: for a product, use \cdot")
            self.exponent_depth += token == r"\exp"
            call = self._read_call(self.functions.get(token, "phi"))
            self.exponent_depth -= token == r"\exp"
            return call
        if token in ("K", "I") and self._accept_token("_"):
            order = self._read_argument()
            self._expect_token("(")
            return f"bessel{token.lower()}({order}, {self._read_enclosed(')')})"
        if token == "B" and self._accept_token("("):
            arguments = self._read_enclosed(")")
            return f"beta({arguments})" if "," in arguments else f"B*({arguments})"
        if token == r"\infty":
            return "oo"
        if token.isalpha() or token[1:] in self.names:
            has_subscript = takes_subscript and self._accept_token("_")
            name = token.lstrip("\\") + (self._read_subscript() if has_subscript else "")
            if takes_subscript and self.tokens[:-4:-1] in (["(", "z", ")"], ["(", "x", ")"]):
                raise MinimaxError(f"{name} is not a known function")
            return name
        if token.lstrip(".")[:1].isdigit():
            return token
        raise MinimaxError(f"{token} is not a known command or value")

    def _read_enclosed(self, closer: str) -> str:
        self.closers.append(closer)
        parts = [self._read_condition()]
        while self._accept_token(","):
            parts.append(self._read_condition())
        self._expect_token(self.closers.pop())
        return ", ".join(parts)

    def _read_subscript(self) -> str:
        """The suffix of a name: a_0 is a0, and z_{prev} is z_prev."""
        is_braced, suffix = self._accept_token("{"), ""
        while self._next_token.lstrip("\\").isalnum() and (is_braced or not suffix):
            suffix += self.tokens.pop().lstrip("\\")
        if is_braced:
            self._expect_token("}")
        return suffix if suffix.isdigit() else f"_{suffix}"

    def _read_call(self, name: str) -> str:
        base = f", {self._read_argument()}" if name == "log" and self._accept_token("_") else ""
        exponent = self._read_argument() if self._accept_token("^") else "1"
        if "-" in exponent:
            raise MinimaxError(f"a negative power of {name} may mean its inverse: use \\frac")
        if self._next_token in (*_BRACKETS, *_BARS, r"\frac", r"\sqrt") or (
            self._next_token in self.functions
        ):
            is_group = self._next_token in _BRACKETS
            argument = self._read_atom()[1:-1] if is_group else self._read_power()
        else:  # as in \sin 2z: the numbers and letters that follow
            argument = self._read_power()
            while self._starts_factor() and self._next_token not in self.functions:
                if self._next_token in (*_BRACKETS, *_BARS, r"\frac"):
                    raise MinimaxError(f"the argument of {name} is ambiguous: put it in brackets")
                argument += f"*{self._read_power()}"
            if self._next_token == "/":
                raise MinimaxError(f"the argument of {name} is ambiguous: put it in brackets")
        return f"({name}({argument}{base})**{exponent})"

    def _read_cases(self) -> str:
        """Rows of a value and its condition; the value is 0 where no row applies."""
        text, default = "", "0"
        self.closers.append(r"\end{cases}")
        while not self._accept_token(r"\end{cases}"):
            value = self._read_sum()
            self._skip_separators()
            if self._accept_token(r"\otherwise"):
                default = value
            else:
                text += f"{value} if {self._read_conditions()} else "
            while self._accept_token(";", ",", "."):
                pass
        self.closers.pop()
        return f"({text}{default})"

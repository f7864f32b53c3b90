"""The result of `verify` and of `check_certificate`."""

import html
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Final, Literal

type Status = Literal["proved", "checked numerically", "failed", "inconclusive", "not checked"]

PROVED: Final = "proved"
NUMERIC: Final = "checked numerically"
FAILED: Final = "failed"
INCONCLUSIVE: Final = "inconclusive"
UNCHECKED: Final = "not checked"

_LINE_WIDTH = 79
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_STATUS_COLOURS = {
    PROVED: "#1a7f37",
    NUMERIC: "#0969da",
    FAILED: "#cf222e",
    INCONCLUSIVE: "#9a6700",
    UNCHECKED: "#9a6700",
}


@dataclass(frozen=True)
class Check:
    """One property of q*, and how far it is established.

    Attributes
    ----------
    name : str
        "claim", "normalisation", "invariance", "prior", "chain rule", "quadrature" or "definition";
        for a certificate, the name of a step.
    status : str
        "proved", "checked numerically", "failed", "inconclusive" (neither proved nor
        refuted) or "not checked" (a property that no method reaches).
    detail : str
        What was established, in one or two sentences.
    digits : int or None
        The significant digits to which a numeric check agrees.
    counterexample : mapping or None
        For a failed check, its arguments and the two values that differ.
    proof : tuple of str
        For a proved definition, each step of the proof as text.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> check = mm.derive("exponential").verify("1/(T + y)")["claim"]
    >>> check.status, check.ok
    ('failed', False)
    >>> sorted(check.counterexample)
    ['claim', 'data', 'q*', 'y']
    """

    name: str
    status: Status
    detail: str
    digits: int | None = None
    counterexample: Mapping[str, object] | None = None
    proof: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the status is "proved" or "checked numerically"."""
        return self.status in (PROVED, NUMERIC)

    @property
    def verdict(self) -> str:
        """The status, with the digits of a numeric check."""
        digits = f" to {self.digits} digit{'s' * (self.digits != 1)}"
        return self.status + (digits if self.status == NUMERIC else "")


@dataclass(frozen=True, repr=False)
class Report:
    """The checks of one derivation, of a claimed formula for it, or of a certificate.

    A report iterates over its checks, is indexed by their names, and is true if `ok` is.

    Attributes
    ----------
    subject : str
        What was verified.
    checks : tuple of Check
        The claim, if there is one, and then each property.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> report = mm.derive("exponential").verify()
    >>> report.ok, report["invariance"].status
    (True, 'proved')
    >>> report.summary
    'OK: 5 proved, 1 checked numerically.'
    """

    subject: str
    checks: tuple[Check, ...]

    @property
    def ok(self) -> bool:
        """Whether every check is proved or checked numerically. A claim must be proved."""
        return all(check.ok for check in self.checks)

    @property
    def summary(self) -> str:
        """OK, FAILED or INCONCLUSIVE, and the number of checks with each status."""
        statuses = [check.status for check in self.checks]
        counts = (f"{statuses.count(s)} {s}" for s in _STATUS_COLOURS if s in statuses)
        result = "OK" if self.ok else "FAILED" if FAILED in statuses else "INCONCLUSIVE"
        return f"{result}: {', '.join(counts)}."

    def as_dict(self) -> dict[str, object]:
        """Convert the report to plain data, as `minimaxsym verify --json` prints it.

        Returns
        -------
        dict
            `subject`, `ok`, and `checks`: a list with the attributes of each check.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").verify().as_dict()["checks"][0]["name"]
        'normalisation'
        """
        checks = [asdict(check) for check in self.checks]
        return {"subject": self.subject, "ok": self.ok, "checks": checks}

    def __bool__(self) -> bool:
        return self.ok

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def __repr__(self) -> str:
        lines = textwrap.wrap(self.subject, _LINE_WIDTH)
        for check in self.checks:
            lines.append(f"  {check.name}: {check.verdict}")
            for paragraph in _list_paragraphs(check):
                lines += (" " * 6 + line for line in textwrap.wrap(paragraph, _LINE_WIDTH - 6))
        for check in self.checks:
            lines += ["", f"Proof of the {check.name}", *check.proof, ""] if check.proof else []
        return "\n".join([*lines, self.summary]).replace(_NO_BREAK_SPACE, " ")

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left">'
        rows = (
            f"<tr>{cell}{check.name}</td>"
            f'{cell}<b style="color:{_STATUS_COLOURS[check.status]}">{check.verdict}</b></td>'
            f"{cell}{'<br>'.join(map(html.escape, _list_paragraphs(check)))}</td></tr>"
            for check in self.checks
        )
        caption = html.escape(f"{self.subject}. {self.summary}")
        proof = html.escape("\n".join(step for check in self.checks for step in check.proof))
        details = proof and f"<details><summary>Proof</summary><pre>{proof}</pre></details>"
        return f"<table><caption>{caption}</caption>{''.join(rows)}</table>{details}"


def _list_paragraphs(check: Check) -> list[str]:
    """The detail, and then the counterexample. That of a claim may depend on every digit."""
    list_digits = 15 if check.name == "claim" else 6
    equals = f"{_NO_BREAK_SPACE}={_NO_BREAK_SPACE}"
    fields = (check.counterexample or {}).items()
    values = ", ".join(f"{name}{equals}{_format_value(v, 15, list_digits)}" for name, v in fields)
    return [check.detail, f"Counterexample: {values}."] if values else [check.detail]


def _format_value(value: object, digits: int, list_digits: int) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(_format_value(item, list_digits, list_digits) for item in value)}]"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)

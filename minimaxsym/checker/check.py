"""The driver of `check_certificate`."""

from collections.abc import Callable, Iterator
from typing import cast

from minimaxsym.checker import schema
from minimaxsym.checker.algebra.cases import UndecidedError
from minimaxsym.checker.line import LineProof
from minimaxsym.checker.normal import NormalProof
from minimaxsym.checker.parallelogram import ParallelogramProof
from minimaxsym.checker.proof import Proof, Step
from minimaxsym.checker.report import FAILED, INCONCLUSIVE, PROVED, Check, Report, Status
from minimaxsym.checker.schema import RejectedError

_DETAILS = {
    "format": "It has exactly the fields of its format, within the size limits.",
    "statement": "The prior is positive, and the transform is one-to-one onto the model's values.",
    "mass": "The base density is positive, and has the stated integral.",
    "statistics": "Each statistic's update follows from its definition.",
    "likelihood": "By induction on m, the likelihood is as stated wherever it is not zero.",
    "integrals": "Each integral is an entry of the table, converges, and has the stated value.",
    "conditions": "The table's integrals need the conditions and the least sample size.",
    "ratio": "The density is M(m + 1) / M(m), for all m.",
    "joint density": "The joint density is M(m + n) / M(m), for all m and n.",
}
_METHODS: dict[str, tuple[type, Callable[..., list[Proof]]]] = {
    "line": (
        schema.LineCertificate,
        lambda fields: [LineProof(fields, sign) for sign in LineProof.list_data_signs(fields)],
    ),
    "normal": (schema.NormalCertificate, lambda fields: [NormalProof(fields)]),
    "parallelogram": (schema.ParallelogramCertificate, lambda fields: [ParallelogramProof(fields)]),
}
# What SymPy raises for formulas that parse but have no meaning, such as a sum of two ranges.
_FORMULA_ERRORS = (ArithmeticError, NotImplementedError, RecursionError, TypeError, ValueError)


def check_certificate(certificate: object) -> Report:
    """Check a certificate's proof that its density is q* for the family that it states.

    The checker derives nothing and integrates nothing. It reads the certificate as data, and
    compares each step with a short table of integrals and identities.

    Parameters
    ----------
    certificate : dict
        From `Derivation.build_certificate`, or read from its JSON.

    Returns
    -------
    Report
        One check for each step, up to the first that is not proved. A malformed certificate
        gives a report that is not `ok`.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> certificate = mm.derive("exponential").build_certificate()
    >>> mm.check_certificate(certificate).ok
    True
    >>> mm.check_certificate(certificate | {"density": "exp(-y/T)/T"})["ratio"].status
    'failed'
    """
    checks: dict[str, Check] = {}
    for name, check_step in _generate_steps(certificate):
        status, detail = _run_step(check_step)
        checks.pop(name, None)
        checks[name] = Check(name, status, detail or _DETAILS[name])
        if status != PROVED:
            break
    is_read = checks["format"].ok
    subject = _describe_family(cast("schema.Certificate", certificate)) if is_read else ""
    return Report(f"A certificate{subject}", tuple(checks.values()))


def _generate_steps(certificate: object) -> Iterator[Step]:
    proofs: list[Proof] = []
    yield "format", lambda: proofs.extend(_read_proofs(certificate))
    for proof in proofs:
        yield from proof.generate_steps()


def _run_step(check_step: Callable[[], None]) -> tuple[Status, str]:
    """The status, and the reason if it is not proved."""
    status: Status
    try:
        check_step()
    except RejectedError as error:
        status, reason = FAILED, str(error)
    except UndecidedError as error:
        status, reason = INCONCLUSIVE, str(error) or "the algebra cannot decide this step"
    except _FORMULA_ERRORS:
        status, reason = FAILED, "a formula of this step has no real value"
    else:
        return PROVED, ""
    return status, f"Not proved: {reason}."


def _read_proofs(certificate: object) -> list[Proof]:
    if not isinstance(certificate, dict) or certificate.get("format") != schema.FORMAT:
        raise RejectedError(f"a certificate is a mapping whose format is {schema.FORMAT!r}")
    version, method = certificate.get("version"), certificate.get("method")
    if type(version) is not int or version != schema.VERSION:
        raise RejectedError(f"this checker reads certificates of version {schema.VERSION} only")
    if not isinstance(method, str) or method not in _METHODS:
        raise RejectedError(f"method must be one of {', '.join(_METHODS)}")
    fields, create_proofs = _METHODS[method]
    schema.validate_fields(certificate, fields)
    return create_proofs(certificate)


def _describe_family(certificate: schema.Certificate) -> str:
    """The statement, which a reader must compare with the family that is meant."""
    family = certificate["family"]
    group = family["group"]
    parts = [
        f"the density {family['density']} on ({', '.join(family['support'])})",
        f"group {group if isinstance(group, str) else 'z -> ' + group['action']}",
        *["scales of either sign"] * family["signed"],
        *[f"dim {family['dim']}"] * (family["dim"] != "1"),
        *[f"transform {family['transform']}"] * (family["transform"] != "y"),
        f"prior {family['prior']}",
    ]
    return " for " + "".join(c if c.isprintable() else " " for c in ", ".join(parts))

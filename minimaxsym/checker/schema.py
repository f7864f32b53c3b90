"""The fields of a certificate. Every string but a name or a keyword is a formula."""

from functools import cache
from typing import NotRequired, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

FORMAT, VERSION = "minimaxsym certificate", 1
MAX_ITEMS = 16  # in a list or a mapping
MAX_LENGTH = 20_000  # of a string


class RejectedError(Exception):
    """The certificate is malformed, or one of its steps does not hold."""


class Parameter(TypedDict):
    name: str
    range: list[str]


class UserGroup(TypedDict):
    action: str
    parameters: list[Parameter]
    period: NotRequired[str]


class Statement(TypedDict):
    """The family: transform(Y) is the image of Z under an element of the group."""

    density: str  # of Z, up to a constant
    support: list[str]
    group: str | UserGroup
    dim: str
    signed: bool
    transform: str
    domain: list[str]  # of Y
    parameters: list[str]  # the names in which a prior is written
    prior: str  # "right Haar", "jeffreys" or a formula
    constants: dict[str, str]  # the assumptions on each


class ReductionFields(TypedDict):
    """A built-in group that is a user's group in another coordinate, x."""

    family: Statement
    coordinate: str  # z, in x
    factor: str  # the density of x over `family`'s
    element: list[str]  # the built-in parameters, in the user's
    inverse: list[str]  # the user's parameters, in the built-in ones


class StatisticFields(TypedDict):
    name: str
    definition: str


class UpdatedStatistic(StatisticFields):
    update: str  # its value once y has joined the sample


class Term(TypedDict):
    """factor × kernel(t) × |dt|, for an entry of the table and t = substitution."""

    entry: str
    arguments: dict[str, str]
    substitution: str
    factor: str


class IntegralFields(TypedDict):
    range: list[str]
    terms: list[Term]  # their sum is the integrand
    value: str


class Part(TypedDict):
    """The part of the marginal for one sign of the scale."""

    likelihood: str
    integrals: list[IntegralFields]  # over the location, and then the scale


class Certificate(TypedDict):
    format: str
    version: int
    method: str
    family: Statement
    reduction: NotRequired[ReductionFields]
    min_observations: int | str
    conditions: list[str]
    marginal: str  # without the factors that are free of the parameters
    density: str
    joint_density: str


class LineCertificate(Certificate):
    statistics: list[UpdatedStatistic]
    mass: list[IntegralFields]  # of the base density, over adjacent ranges
    carrier: str  # the factor of one value that is free of the parameters
    parts: list[Part]


class NormalCertificate(Certificate):
    statistics: list[StatisticFields]
    kernel: dict[str, str]
    location: NotRequired[dict[str, str]]
    scale: NotRequired[IntegralFields]
    matrix: NotRequired[dict[str, str]]


class ParallelogramCertificate(Certificate):
    statistics: list[StatisticFields]
    matrix: dict[str, str]


def validate_fields(value: object, schema: object, path: str = "certificate") -> None:
    """Reject a `value` that is not exactly of the type `schema`, or is too large."""
    if get_origin(schema) not in (None, list, dict):  # a union of a scalar type and another type
        scalar, other = get_args(schema)
        schema = scalar if type(value) is scalar else other
    expected = dict if is_typeddict(schema) else get_origin(schema) or schema
    if type(value) is not expected:
        name = getattr(expected, "__name__", "")
        raise RejectedError(f"{path} must be of type {name}, not {type(value).__name__}")
    if isinstance(value, str) and len(value) > MAX_LENGTH:
        raise RejectedError(f"{path} has {len(value)} characters; the limit is {MAX_LENGTH}")
    if isinstance(value, list | dict) and len(value) > MAX_ITEMS:
        raise RejectedError(f"{path} has {len(value)} items; the limit is {MAX_ITEMS}")
    if isinstance(value, list):
        for index, item in enumerate(value):
            validate_fields(item, get_args(schema)[0], f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, field in _list_fields(value, schema, path).items():
            validate_fields(key, str, f"a key of {path}")
            validate_fields(value[key], field, f"{path}.{key:.40}")


def _list_fields(value: dict, schema: object, path: str) -> dict[str, object]:
    if not is_typeddict(schema):
        return dict.fromkeys(value, get_args(schema)[1])
    hints = _get_hints(schema)
    for key in (*value, *hints):
        if key not in hints:
            raise RejectedError(f"{path} has the unknown field {key!r:.40}")
        if key not in value and key in getattr(schema, "__required_keys__", ()):
            raise RejectedError(f"{path} lacks the field {key!r}")
    return {key: hints[key] for key in value}


_get_hints = cache(get_type_hints)

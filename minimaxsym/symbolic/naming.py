"""Name a predictive density from the distributions of its pieces."""

from collections.abc import Sequence

import sympy as sp

from minimaxsym.families.transform import Transform
from minimaxsym.symbolic.distributions import StandardDistribution
from minimaxsym.symbolic.products import simplify_product
from minimaxsym.symbolic.ratio import Piece
from minimaxsym.symbolic.steps import Phrase
from minimaxsym.symbols import x, y

_DISTRIBUTION_NAMES = {
    "normal": "normal with mean {} and standard deviation {}",
    "student-t": "Student-t with {} degrees of freedom, centre {} and scale {}",
    "half-student-t": "half Student-t with {} degrees of freedom, edge {} and scale {}",
    "log-normal": "log-normal with log mean {} and log standard deviation {}",
    "log-student-t": "log-Student-t with {} degrees of freedom, log centre {} and log scale {}",
}
_PIECE_NAMES = {
    "flat": "flat",
    "linear": "linear",
    "exponential": "exponential with rate {}",
    "power": "a power law with exponent {}",
}


def build_name(pieces: Sequence[Piece], transform: Transform) -> Phrase | None:
    """The name of the distribution of the future value, or of its transform."""
    matches = [piece.distributions or () for piece in pieces]
    if any(len(match) != 1 for match in matches):
        return None
    first, *others = (match[0] for match in matches)
    log_template = _DISTRIBUTION_NAMES.get(f"log-{first.form}")
    if log_template and not others and transform.formula == sp.log(y):
        return Phrase(log_template, *first.parameters)
    name = (
        _name_piecewise([first, *others], pieces) if others else _name_distribution(first, *pieces)
    )
    return (
        name + Phrase(", for {}", transform.formula) if name and not transform.is_identity else name
    )


def _name_distribution(distribution: StandardDistribution, piece: Piece) -> Phrase | None:
    prefix = Phrase("mirrored " if piece.side < 0 else "")
    if distribution.form in _DISTRIBUTION_NAMES:
        return prefix + Phrase(_DISTRIBUTION_NAMES[distribution.form], *distribution.parameters)
    if distribution.form == "power" and 0 in (piece.lower, piece.upper):
        (base,) = distribution.variable.atoms(sp.log)
        scale = 1 / (piece.side * base.args[0].diff(x))
        shape = -distribution.parameters[0] - 1
        return prefix + Phrase("Lomax with shape {} and scale {}", shape, scale)
    if distribution.form != "beta-prime":
        return None
    w, a, b = distribution.parameters
    if not piece.side:
        rate = w.diff(x) / w
        center = sp.expand_log(-sp.log(w.xreplace({x: 0}))) / rate
        a, b, rate = (a, b, rate) if distribution.increasing else (b, a, -rate)
        template = "generalised logistic with shapes {} and {}, location {} and scale {}"
        return Phrase(template, a, b, center, 1 / rate)
    magnitude = sp.Dummy(positive=True)
    w = w.xreplace({x: piece.side * magnitude})
    power = simplify_product(magnitude * w.diff(magnitude) / w)
    scale = w.xreplace({magnitude: 1}) ** (-1 / power)
    a, b, power = (a, b, power) if power.is_positive else (b, a, -power)
    if power == 1:
        return prefix + Phrase("beta prime with shapes {} and {} and scale {}", a, b, scale)
    if a == 1:
        return prefix + Phrase("Burr XII with shapes {} and {} and scale {}", power, b, scale)
    template = "generalised beta prime with shapes {} and {}, power {} and scale {}"
    return prefix + Phrase(template, a, b, power, scale)


def _name_piecewise(
    parts: Sequence[StandardDistribution], pieces: Sequence[Piece]
) -> Phrase | None:
    forms, first, last = tuple(part.form for part in parts), parts[0], parts[-1]
    breakpoints = [piece.upper for piece in pieces[:-1]]
    outer_parameters = (*first.parameters, *last.parameters)
    # A Lomax tail is a power of x plus a constant, and not of x itself.
    is_shifted = all(any(s.has(x) for s in d.variable.atoms(sp.Add)) for d in (first, last))
    match forms:
        case ("exponential", "exponential"):
            template = "two-sided exponential with mode {}, rate {} below it and rate {} above"
            return Phrase(template, *breakpoints, *outer_parameters)
        case ("power", "power") if is_shifted and last.increasing and not first.increasing:
            template = "two-sided Lomax with mode {}, shape {} below it and shape {} above"
            return Phrase(template, *breakpoints, *(-power - 1 for power in outer_parameters))
        case ("power", "power"):
            template = "two-sided power law about {}, with exponent {} below it and {} above"
            return Phrase(template, *breakpoints, *outer_parameters)
        case ("power", "flat", "power") if is_shifted and last.increasing:
            template = "flat between {} and {}, with a Lomax tail of shape {} on each side"
            if first.parameters == last.parameters:
                return Phrase(template, *breakpoints, -first.parameters[0] - 1)
        case ("linear", "flat", "linear"):
            template = "trapezoid from {} to {}, flat between {} and {}"
            return Phrase(template, pieces[0].lower, pieces[-1].upper, *breakpoints)
    if not set(forms) <= set(_PIECE_NAMES):
        return None
    name = Phrase()
    for part, piece in zip(parts, pieces, strict=True):
        template = _PIECE_NAMES[part.form]
        name += Phrase(template, *part.parameters[: template.count("{}")])
        name += "" if part is last else Phrase(" up to {}, then ", piece.upper)
    return name

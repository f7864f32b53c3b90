"""The names that a builder keeps for its own symbols."""

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import Family


def reserve_names(family: Family, names: str) -> None:
    """Refuse a constant with one of the space-separated names, which the formulas use."""
    if shared := set(names.split()) & set(map(str, family.constants)):
        raise MinimaxError(
            f"this family's formulas use the name {min(shared)}: rename that constant"
        )

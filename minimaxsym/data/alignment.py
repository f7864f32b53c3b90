"""Detect pandas arguments that hold the same rows in different orders."""

from typing import Any

from minimaxsym.errors import MinimaxError


def require_same_order(**arguments: object) -> None:
    """Refuse two arguments whose indexes are permutations of each other.

    Rows are matched by position, so such a pair would be misaligned. Arguments without a pandas
    index, and indexes with different labels, are not compared.
    """
    indexes: list[tuple[str, Any]] = [
        (name, index)
        for name, argument in arguments.items()
        if hasattr(index := getattr(argument, "index", None), "equals")
    ]
    for position, (name, index) in enumerate(indexes):
        for first_name, first_index in indexes[:position]:
            if _is_permutation(first_index, index):
                raise MinimaxError(
                    f"{first_name} and {name} have their rows in different orders. "
                    f"Give {name}.loc[{first_name}.index]."
                )


def _is_permutation(first: Any, second: Any) -> bool:
    """Compare label frequencies, since labels of mixed types cannot be sorted."""
    if len(first) != len(second) or first.equals(second):
        return False
    first_counts, second_counts = (
        index.to_flat_index().value_counts(dropna=False, sort=False) for index in (first, second)
    )
    first_counts, second_counts = (counts[counts > 0] for counts in (first_counts, second_counts))
    return bool((second_counts.reindex(first_counts.index) == first_counts).all())

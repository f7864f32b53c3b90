"""Exact minimax predictive densities, after Liang and Barron (2004)."""

from minimaxsym.errors import MinimaxError

# Lazy, so that importing the package loads neither SymPy nor NumPy.
lazy from minimaxsym.api import Derivation, derive
lazy from minimaxsym.checker.check import check_certificate
lazy from minimaxsym.coding import compress, decompress
lazy from minimaxsym.families.groups import Group
lazy from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.regression import Regression, regress
lazy from minimaxsym.selection import Comparison, Selection, compare, select
lazy from minimaxsym.selection.twice_universal import TwiceUniversal, solve_twice_universal
lazy from minimaxsym.symbols import m, n, y, z

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Derivation",
    "Group",
    "MinimaxError",
    "Predictive",
    "Regression",
    "Selection",
    "TwiceUniversal",
    "check_certificate",
    "compare",
    "compress",
    "decompress",
    "derive",
    "m",
    "n",
    "regress",
    "select",
    "solve_twice_universal",
    "y",
    "z",
]

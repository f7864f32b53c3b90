"""`derive` and `Derivation`, whose members are grouped by job in the modules here."""

from minimaxsym.api.derivation import Derivation, derive

__all__ = ["Derivation", "derive"]

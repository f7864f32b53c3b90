"""Choosing among models and families by exact minimax code length."""

lazy from minimaxsym.selection.comparison import Comparison, SiteComparison
lazy from minimaxsym.selection.family_comparison import compare
lazy from minimaxsym.selection.subset_selection import Selection, select

__all__ = ["Comparison", "Selection", "SiteComparison", "compare", "select"]

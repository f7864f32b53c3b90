"""Derivations as LaTeX, documents and plain text."""

"""Predictives of vectors."""

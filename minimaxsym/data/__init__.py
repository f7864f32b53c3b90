"""Checked observations."""

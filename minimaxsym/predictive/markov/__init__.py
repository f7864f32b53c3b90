"""Fits of a series whose errors form a Markov chain."""

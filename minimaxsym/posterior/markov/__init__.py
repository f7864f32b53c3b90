"""The posterior of a location and a scale, when the errors form a Markov chain."""

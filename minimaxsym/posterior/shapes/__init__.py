"""The posterior of a constant that has a prior: a mixture of the posteriors at its values."""

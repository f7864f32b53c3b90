"""The Haar marginal for symbolic m, and every formula that follows from it."""

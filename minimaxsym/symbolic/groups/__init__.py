"""One builder of a `MarginalLikelihood` for each kind of group."""

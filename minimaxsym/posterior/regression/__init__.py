"""The posterior of a linear model with independent errors of any density, on plain arrays.

`likelihood` holds the data, `parameterizations` eliminates parameters exactly, `proposal` and
`modes` serve the lattice rules, `axes` serves adaptive quadrature, and `posterior` refines them.
"""

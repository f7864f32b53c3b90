"""The symbols in which every formula is written."""

import sympy as sp

z = sp.Symbol("z", real=True)  # the standardised variable of the base density
z_prev = sp.Symbol("z_prev", real=True)  # the previous z, in a Markov transition density
y = sp.Symbol("y", real=True)  # the future value; were it positive, support tests would vanish
m = sp.Symbol("m", integer=True, positive=True)  # the number of observations
n = sp.Symbol("n", integer=True, positive=True)  # the number of future values

# transform(y), on which the group acts. Users never see it, and no constant can have its name.
x = sp.Symbol("_x", real=True)

"""Numerical routines, written once in the lowered form and printed for every target.

The lowered form is Python restricted to floats: assignment, `if`, `while`, `for`, conditional
expressions, and calls to `primitives` or to one another. Arithmetic is IEEE. A `for` runs over a
quadrature rule, a `range` or the rows of the sample. Besides floats, a parameter may be `state`,
`integrand` or `find_stop`, whose types are in `settings`. The linker replaces each of the
capitalized `settings` by its value, and removes the branches that it makes unreachable.

The NumPy and R targets evaluate many elements together. So a `while` body must not change an
element's result once its condition is false; a `for` body may only assign, and accumulate with
`+=`, `min` or `max`; and no `if` that remains may be in a loop or follow an assignment to a
parameter.
"""

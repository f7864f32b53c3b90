"""Numeric code generated from SymPy expressions.

    stage   input -> output                                  module
    lower   SymPy expression -> expression in `nodes`        `expressions`, `closed`
    emit    expression in `nodes` -> function of a Program   `emission`
    link    Program -> its functions, with `library`'s       `program`
    reduce  functions and settings -> those that they reach  `specialization`, `inlining`
    print   linked functions -> source or a callable         `targets`

The drivers are `compiler` for expressions, `closed.lowering` for closed forms, and `export` for
source files. `predictive.export` builds the program of a whole predictive.
"""

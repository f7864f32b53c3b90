"""Nodes that make public formulas work with SymPy's subs, doit, evalf, lambdify and latex."""

"""The posterior model, its integrators and its functionals."""

"""Predictives that are posterior means by quadrature: any density, censored or not."""

"""The results of Liang and Barron (2004), derived and compared with the printed forms.

`python -m derivations` runs each script: its `generate_statements()`, and perhaps `draw_figure()`.
"""

SCRIPTS = (
    "shifted_exponential",
    "uniform_scale",
    "figure_1",
    "normal_location",
    "normal_location_scale",
    "parallelogram",
    "invariance",
    "haar_priors",
    "too_few_observations",
    "pitman",
    "bayes_risk_bounds",
    "regression_known_scale",
    "regression_unknown_scale",
    "risk_comparisons",
    "dependent_errors",
    "markov_errors",
    "unknown_shape",
    "matrix_groups",
    "shrinkage",
    "twice_universal",
    "errata",
)

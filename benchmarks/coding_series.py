"""The real series on which the coder is judged. The list was fixed before the coder was tuned."""

from collections.abc import Iterator

import numpy as np
import statsmodels.datasets
import vega_datasets

STATSMODELS = [
    ("co2", "co2"),
    ("sunspots", "SUNACTIVITY"),
    ("nile", "volume"),
    ("macrodata", "realgdp"),
    ("macrodata", "unemp"),
    ("randhie", "mdvis"),
    ("fair", "affairs"),
]
VEGA = [
    ("seattle-temps", "temp"),
    ("seattle-weather", "temp_max"),
    ("seattle-weather", "precipitation"),
    ("seattle-weather", "wind"),
    ("stocks", "price"),
    ("us-employment", "nonfarm"),
    ("cars", "Horsepower"),
    ("cars", "Cylinders"),
    ("airports", "latitude"),
]


def load_real_series() -> Iterator[tuple[str, np.ndarray]]:
    """Each series with its name, in the type that its package gives it."""
    for name, column in STATSMODELS:
        frame = getattr(statsmodels.datasets, name).load_pandas().data
        yield f"{name}: {column}", frame[column].to_numpy()
    for name, column in VEGA:
        yield f"{name}: {column}", vega_datasets.local_data(name)[column].to_numpy()

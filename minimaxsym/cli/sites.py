"""One fit for each site of a file. Sites of equal size are fitted in batches."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

lazy import numpy as np
lazy from numpy.typing import ArrayLike

from minimaxsym.errors import MinimaxError
from minimaxsym.terminal import report_progress
lazy from minimaxsym.numerics.arrays import Array
lazy from minimaxsym.predictive.predictive import Predictive
lazy from minimaxsym.tabular import Sample

_BATCH_SIZE = 1000

type FitFunction = Callable[..., Predictive]
type SiteRows = dict[str, dict[str, object]]
type _Values = Array  # aliases, because a dataclass would resolve the lazy imports
type _Sample = Sample


@dataclass(frozen=True)
class Site:
    name: str
    values: _Values
    sample: _Sample


def split_sites(values: Array, sample: Sample, labels: Array | None) -> list[Site]:
    """Return the sites in order of appearance. Without labels there is one, which has no name."""
    if labels is None:
        return [Site("", values, sample)]
    indices_by_label = defaultdict(list)
    for index, label in enumerate(labels.tolist()):
        indices_by_label[label].append(index)
    return [Site(label, values[i], sample.select_rows(i)) for label, i in indices_by_label.items()]


def fit_sites(
    sites: list[Site],
    fit: FitFunction,
    summarize: Callable[[Predictive], Mapping[str, ArrayLike]],
) -> tuple[SiteRows, dict[str, str]]:
    """Return each site's summary, and the error of each site that has none."""
    rows: SiteRows = {}
    errors: dict[str, str] = {}

    def fit_batch(batch: Sequence[Site]) -> None:
        values, keywords, axis = batch[0].values, batch[0].sample.keywords, None
        if len(batch) > 1:
            values, axis = np.array([site.values for site in batch]), 1
            keywords = {k: np.array([site.sample.keywords[k] for site in batch]) for k in keywords}
        try:
            summary = summarize(fit(values, axis=axis, **keywords))
        except MinimaxError as error:
            if len(batch) == 1:
                errors[batch[0].name] = str(error)
            else:  # bisect to find the failing sites
                fit_batch(batch[: len(batch) // 2])
                fit_batch(batch[len(batch) // 2 :])
            return
        columns = {key: np.broadcast_to(cell, len(batch)).tolist() for key, cell in summary.items()}
        for index, site in enumerate(batch):
            rows[site.name] = {key: column[index] for key, column in columns.items()}

    # A batch has one `exact_coverage`, so censored sites are kept apart from complete ones. It also
    # has one set of counts.
    groups = defaultdict(list)
    for site in sites:
        keywords = site.sample.keywords
        is_alone = "counts" in keywords or "upper_bounds" in keywords
        groups[len(site.values), tuple(keywords), is_alone and site.name].append(site)
    with report_progress() as show_message:
        for group in groups.values():
            for batch in batched(group, _BATCH_SIZE, strict=False):
                show_message(f"Fitting: {len(rows)} of {len(sites)} sites")
                fit_batch(batch)
    return {site.name: rows[site.name] for site in sites if site.name in rows}, errors

"""`compare`: families ranked by the code length that they give the same values."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from minimaxsym.data.alignment import require_same_order
from minimaxsym.data.censoring import is_scipy_censored
from minimaxsym.data.conversion import to_array, to_float_array
from minimaxsym.data.observations import Censoring, Observations, read_observations
from minimaxsym.errors import MinimaxError
from minimaxsym.formatting import escape_control_characters
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.predictive import Data, Predictive
from minimaxsym.regression.variables import collect_lazy_frame, format_names
from minimaxsym.selection.candidates import CandidateFamily, Families, read_candidates
from minimaxsym.selection.comparison import Comparison, SiteComparison
from minimaxsym.selection.initial_values import draw_initial_values, take_initial_values
from minimaxsym.selection.ranking import describe_initial_sets
from minimaxsym.terminal import report_progress
lazy from minimaxsym.selection.twice_universal import solve_prior_weights


class _ComparisonOptions(NamedTuple):
    candidates: Mapping[str, CandidateFamily]
    prior_weights: dict[str, float]  # they sum to 1
    initial: int | None


@overload
def compare(
    data: Data, families: Families | None = None, *, by: None = None, **options: Any
) -> Comparison: ...
@overload
def compare(
    data: Data, families: Families | None = None, *, by: Iterable[Hashable], **options: Any
) -> SiteComparison: ...
def compare(
    data: Data,
    families: Families | None = None,
    *,
    by: Iterable[Hashable] | None = None,
    initial: int | None = None,
    counts: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    left_censored: ArrayLike | None = None,
    upper_bounds: ArrayLike | None = None,
    censoring: Censoring | None = None,
    prior_weights: ArrayLike | Mapping[str, float] | str | None = None,
    **constants: Any,
) -> Comparison | SiteComparison:
    """Rank families by the minimax code length of the data, given the same initial values.

    Parameters
    ----------
    data : array_like or scipy.stats.CensoredData
        The sample.
    families : list or dict, optional
        Catalogue names or derivations, in a list or under names of your own. The default is every
        catalogue family whose constants are given.
    by : array_like, optional
        Each value's site. Each site is then fitted on its own, and the code lengths add.
    initial : int, optional
        Condition on the first `initial` values. The default averages over 32 seeded sets of values.
    counts, censored, left_censored, upper_bounds, censoring : optional
        As in `Derivation.fit`. Initial values are uncensored or, failing those, intervals.
    prior_weights : array_like, dict or "twice-universal", optional
        Each family's weight in the mixture before the data, in order or by name. The default is
        equal weights; "twice-universal" solves for those whose worst regret is least.
    **constants
        Each constant, such as ``nu=4``, goes to the families that have it.

    Examples
    --------
    >>> import minimaxsym as mm
    >>> mm.compare([1, 2, 4, 70, 3, 15], ["normal", "lognormal"]).best
    'lognormal'
    """
    data, by, counts = map(collect_lazy_frame, (data, by, counts))
    flags = {"censored": censored, "left_censored": left_censored, "upper_bounds": upper_bounds}
    columns = {key: collect_lazy_frame(column) for key, column in flags.items()}
    require_same_order(data=data, by=by, counts=counts, **columns)
    observations = copy.deepcopy(read_observations(data, counts, censoring=censoring, **columns))
    candidates = read_candidates(families, constants)
    if isinstance(prior_weights, str):
        has_options = by is not None or initial is not None or observations.is_censored
        prior_weights = solve_prior_weights(
            prior_weights, candidates, observations.size, has_options
        )
    options = _ComparisonOptions(
        candidates, _read_prior_weights(prior_weights, [*candidates]), initial
    )
    if by is None:
        return _compare_sample(observations, options)
    if is_scipy_censored(data):
        raise MinimaxError(
            "by cannot follow the order of CensoredData. Give plain values, with censored=, "
            "left_censored= or upper_bounds=."
        )
    return _compare_sites(_split_sites(observations, by, counts), options)


def _read_prior_weights(weights: object, names: list[str]) -> dict[str, float]:
    if hasattr(weights, "items"):  # a dict, or a pandas Series
        if set(named := dict(weights.items())) != set(names):
            raise MinimaxError(
                f"prior_weights must name each of {format_names(names)}, not {format_names(named)}."
            )
        weights = [named[name] for name in names]
    values = np.ones(len(names)) if weights is None else to_float_array(weights, "prior_weights")
    if values.shape != (len(names),) or not (values.min() >= 0 and 0 < values.max() < np.inf):
        raise MinimaxError(
            f"prior_weights must be {len(names)} finite numbers, one for each family, with none "
            f"negative and not all 0; it is {weights!r:.100}."
        )
    values = values / values.max()
    return dict(zip(names, (values / values.sum()).tolist(), strict=True))


def _compare_sample(data: Observations, options: _ComparisonOptions) -> Comparison:
    candidates, prior_weights, initial = options
    data.check_censoring()
    if data.size <= (min_size := _get_min_observations(candidates.values())):
        raise MinimaxError(
            f"Too few values: there are {data.size}, but {min_size} start the codes and at least "
            "one more must follow."
        )
    fits, rejected = {}, {}
    for name, candidate in candidates.items():
        try:
            if not math.isfinite((fit := candidate.fit_observations(data)).log_marginal):
                raise MinimaxError("its density is zero or infinite at one of the values")
            fits[name] = fit
        except MinimaxError as error:
            rejected[name] = str(error)
    if not fits:
        raise MinimaxError(f"No family can produce these data. {_format_reasons(rejected)}")
    min_size = _get_min_observations(candidates[name] for name in fits)
    if initial is None:
        sets = draw_initial_values(data, min_size, [candidates[n].derivation.family for n in fits])
    else:
        sets = take_initial_values(data, min_size, initial)
    bits, initial_logs = {}, {}
    for name, fit in fits.items():
        if (key := candidates[name].get_marginal_key(sets.shape[2])) not in initial_logs:
            initial_logs[key] = _average_marginals(name, candidates[name], sets)
        bits[name] = float(initial_logs[key] - fit.log_marginal) / math.log(2)
    note = describe_initial_sets(sets.shape[2], initial is None, "values")
    refit = partial(_refit_mixture, data, options)
    return Comparison(data, bits, prior_weights, fits, rejected, note, refit)


def _refit_mixture(
    data: Observations, options: _ComparisonOptions, new_data: Observations
) -> Predictive:
    return _compare_sample(data.concatenate(new_data), options).predictive


def _compare_sites(
    samples: dict[Hashable, Observations], options: _ComparisonOptions
) -> SiteComparison:
    sites: dict[Hashable, Comparison] = {}
    skipped: dict[Hashable, str] = {}
    with report_progress() as show:
        for number, (site, data) in enumerate(samples.items(), 1):
            show(escape_control_characters(f"Site {number} of {len(samples)}: {site}"))
            try:
                sites[site] = _compare_sample(data, options)
            except MinimaxError as error:
                skipped[site] = str(error)
    if not sites:
        raise MinimaxError(f"No site can be ranked. {_format_reasons(skipped)}")
    rejected: dict[str, str] = {}
    for site, comparison in sites.items():
        for name, reason in comparison.rejected.items():
            rejected.setdefault(name, f"at site {site}, {reason}")
    bits = {
        name: sum(comparison.code_lengths[name] for comparison in sites.values())
        for name in options.candidates
        if name not in rejected
    }
    if not bits:
        reasons = _format_reasons(rejected)
        raise MinimaxError(f"No one family can produce every site's data. {reasons}")
    return SiteComparison(bits, options.prior_weights, rejected, sites, skipped)


def _format_reasons(reasons: Mapping[Any, str]) -> str:
    return "; ".join(f"{name}: {reason}" for name, reason in list(reasons.items())[:20])


def _split_sites(data: Observations, by: object, counts: object) -> dict[Hashable, Observations]:
    """Each site's observations, the sites being in the order in which they first appear."""
    labels = np.array(by, object) if isinstance(by, list | tuple) else to_array(by, "by")
    is_kept = np.ones(data.size, bool) if counts is None else to_float_array(counts) > 0
    if labels.shape != is_kept.shape:
        raise MinimaxError(f"by must give a site for each of the {len(is_kept)} values.")
    indices: dict[Hashable, list[int]] = {}
    for index, label in enumerate(labels[is_kept].tolist()):
        is_label = isinstance(label, str | int | float | np.generic)
        if not (is_label or type(label).__name__ == "Interval") or label != label:
            row = np.flatnonzero(is_kept)[index]
            raise MinimaxError(f"A site is text or a number, but by[{row}] is {label!r:.60}.")
        indices.setdefault(label, []).append(index)
    return {label: data.select_values(index) for label, index in indices.items()}


def _get_min_observations(candidates: Iterable[CandidateFamily]) -> int:
    return max(candidate.min_observations for candidate in candidates)


def _average_marginals(name: str, candidate: CandidateFamily, sets: Array) -> float:
    """The mean log marginal of the initial sets, from their bounds as (2, set, value)."""
    (lower, upper), counts = sets, None
    if (lower < upper).any():  # each is an integral, and sets of intervals often repeat
        (lower, upper), counts = np.unique(np.sort(sets), axis=1, return_counts=True)
    try:
        logs = candidate.compute_log_marginals(lower, None if counts is None else upper)
        return float(np.average(logs, weights=counts))
    except MinimaxError as error:
        raise MinimaxError(
            f"{name} cannot start from {sets.shape[2]} initial values ({error}). Raise initial."
        ) from None

"""Blocks of rows, such as the groups of a one-way layout, that integrate separately given σ."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr

from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.regression.hyperplanes import Hyperplanes, find_facets
from minimaxsym.posterior.regression.likelihood import DesignLikelihood, FutureRow
from minimaxsym.posterior.regression.parameterizations import (
    Parameterization,
    PowerParameterization,
)


@dataclass(eq=False)
class RowBlock:
    """Rows with coefficients of their own, and a point in the bulk of their posterior."""

    likelihood: DesignLikelihood
    centre: Array  # the coefficients and σ
    width: float  # of the posterior of a coefficient, at σ = 1
    row: FutureRow
    power: PowerParameterization | None = None  # if it eliminates the rate

    @cached_property
    def facets(self) -> Hyperplanes:
        return find_facets(self.likelihood)

    @cached_property
    def kinks(self) -> Array:
        """The errors, other than the edges of all rows, at which a factor is not analytic."""
        base = self.likelihood.base
        inside = (base.lower < base.breakpoints) & (base.breakpoints < base.upper)
        return base.breakpoints[inside | self.likelihood.is_censored]


def split_blocks(
    parameterization: Parameterization, row: FutureRow, parameters: Array
) -> list[RowBlock]:
    """The blocks about these parameters. The first holds the future row."""
    likelihood, basis = parameterization.likelihood, parameterization.likelihood.basis
    centre = np.append(parameters[:-1], math.exp(-parameters[-1]))
    width = 2 * likelihood.base.peak_width / math.sqrt(max(likelihood.effective_size, 1))
    if isinstance(parameterization, PowerParameterization):  # which couples all the rows
        return [RowBlock(likelihood, centre, width, row, parameterization)]
    masks = _find_independent_rows(np.vstack([basis, row.basis]))
    masks = masks[np.argsort(~masks[:, -1])]
    masks[0] |= ~masks.any(0)
    blocks = []
    for mask in masks[:, :-1]:
        # The block's part of column 0 becomes its own column 0, which no row's hyperplane contains.
        part = likelihood.select_rows(mask)
        projector = part.basis.T * part.counts @ part.basis / likelihood.counts.sum()
        values, vectors = np.linalg.eigh(-projector - np.outer(projector[0], projector[0]))
        rotation = vectors[:, values < -0.5]
        part = replace(part, basis=part.basis @ rotation)
        part_centre = np.append(centre[:-1] @ rotation, centre[-1])
        blocks.append(RowBlock(part, part_centre, width, row._replace(basis=row.basis @ rotation)))
    return blocks


def _find_independent_rows(basis: Array) -> Array:
    """A mask for each set of rows that shares no coefficient with the others in some basis."""
    pivots = qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]]
    uses = np.abs(np.linalg.solve(basis[pivots].T, basis.T)) > 1e-12
    return np.unique(np.linalg.matrix_power(uses @ uses.T, len(pivots)), axis=0) @ uses

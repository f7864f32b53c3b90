"""The posterior of a location and a scale by fixed quadrature of SciPy's distributions."""

import numpy as np

NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)


class ReferencePosterior:
    """Under the prior 1/σ, for values between `low` and `high`, which are equal if exact."""

    def __init__(self, base, low, high, kinks=(), step=0.06):
        self.base, self.low, self.high = base, np.array(low, float), np.array(high, float)
        ends = np.append(self.low, self.high)
        self.ends, self.kinks = np.unique(ends[np.isfinite(ends)]), np.array(kinks)
        t = np.arange(-2.2, 3.4, step)
        self.sigma = (self.ends.std() * np.exp(np.sinh(t)))[:, None, None]
        self.sigma_weights = np.cosh(t)[:, None, None]
        self.mu, self.masses = self.build_nodes(0 * self.sigma[:, 0])

    def build_nodes(self, cuts):
        """Gauss-Legendre panels in μ at each σ, with edges at the kinks and at `cuts`."""
        sigma, distances = self.sigma[:, 0], np.sinh(np.linspace(-4.5, 4.5, 31)) / 2
        edges = [cuts, np.median(self.ends) + sigma * distances, self.ends + 0 * sigma]
        edges = np.sort(np.hstack(edges + [self.ends - sigma * kink for kink in self.kinks]))
        half_widths = np.diff(edges)[..., None] / 2
        mu = edges[:, :-1, None] + half_widths * (1 + NODES)
        masses = half_widths * WEIGHTS * self.sigma_weights
        with np.errstate(all="ignore"):
            for low, high in zip(self.low, self.high, strict=True):
                start, end = (low - mu) / self.sigma, (high - mu) / self.sigma
                if low == high:
                    masses = masses * self.base.pdf(start) / self.sigma
                elif high == np.inf:
                    masses = masses * self.base.sf(start)
                else:
                    masses = masses * (self.base.cdf(end) - self.base.cdf(start))
        return mu, masses

    def average_function(self, function, *points):
        """The posterior mean of a function of the population's cdf at these points."""
        cuts = [point - self.sigma[:, 0] * kink for point in points for kink in (*self.kinks, 0)]
        mu, masses = self.build_nodes(np.hstack(cuts))
        with np.errstate(all="ignore"):
            values = function(*(self.base.cdf((point - mu) / self.sigma) for point in points))
        return np.nansum(masses * values) / masses.sum()

    def compute_probability_below(self, compute_cut):
        """P(μ < compute_cut(σ))."""
        cuts = np.clip(compute_cut(self.sigma), -1e200, 1e200)
        mu, masses = self.build_nodes(cuts[:, 0])
        return masses[mu < cuts].sum() / masses.sum()

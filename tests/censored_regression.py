"""The posterior of a censored line by a product rule, which shares no code with ours."""

import numpy as np
from scipy import optimize


class CensoredLine:
    """Values in [lower, upper] at x, where y = a + b·(x − row) + σ·Z and the prior is 1/σ."""

    def __init__(self, distribution, x, lower, upper, counts, row):
        self.distribution, self.x = distribution, np.asarray(x) - row
        self.lower, self.upper, self.counts = map(np.asarray, (lower, upper, counts))
        finite = np.where(np.isfinite(self.lower), self.lower, self.upper)
        start = [finite.mean(), 0, np.log(finite.std())]
        result = optimize.minimize(lambda p: -self.compute_log_likelihood(*p), start, tol=1e-7)
        self.mle = result.x

    def compute_log_likelihood(self, a, b, log_sigma):
        total, z, sigma = 0.0, self.distribution, np.exp(log_sigma)
        for x, low, high, count in zip(self.x, self.lower, self.upper, self.counts, strict=True):
            low_z, high_z = (low - a - b * x) / sigma, (high - a - b * x) / sigma
            with np.errstate(all="ignore"):
                if low == high:
                    logs = z.logpdf(low_z) - log_sigma
                elif np.isinf(high):
                    logs = z.logsf(low_z)
                else:
                    logs = np.log(z.cdf(high_z) - z.cdf(low_z))
            total = total + count * logs
        return np.fmax(total, -np.inf)

    def build_rule(self, y=None, z=0.0):
        """Nodes a, b and σ with masses. Given y, they cover only the region where a + σ·z < y."""
        (a, b, log_sigma), u = self.mle, np.linspace(-4.2, 4.2, 37)
        centre = np.average(self.x, weights=self.counts)
        sigma = np.exp(log_sigma + 0.3 * np.sinh(u[3:-3, None, None] * 0.8))
        slopes = b + sigma * np.sinh(u[:, None]) / (2 * self.x.std())
        middle = a + (b - slopes) * centre
        top = 4.5 if y is None else np.arcsinh(2 * (y - sigma * z - middle) / sigma).clip(-4.5, 4.5)
        nodes, weights = np.polynomial.legendre.leggauss(72)
        v = (top + 4.5) / 2 * (1 + nodes) - 4.5
        intercepts = middle + sigma * np.sinh(v) / 2
        masses = np.exp(self.compute_log_likelihood(intercepts, slopes, np.log(sigma)))
        masses *= sigma**2 * np.cosh(0.8 * u[3:-3, None, None]) * np.cosh(u[:, None]) * np.cosh(v)
        return intercepts, slopes, sigma, masses * weights * (top + 4.5)

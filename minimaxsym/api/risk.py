"""A derivation's risk as numbers and plots."""

lazy from matplotlib.figure import Figure
lazy from numpy.typing import ArrayLike

from minimaxsym.api.formulas import FormulaMethods
lazy from minimaxsym.predictive.distribution import FloatOrArray, RealValues
lazy from minimaxsym.predictive.predictive import Seed
lazy from minimaxsym.verification.risk_plot import compute_risks, plot_risk_curves
lazy from minimaxsym.verification.simulation import RiskEstimate, simulate_risk


class RiskMethods(FormulaMethods):
    """The members of `Derivation` that evaluate its risk."""

    def compute_risk(
        self, theta_norm: RealValues, m: int, n: int = 1, **constants: object
    ) -> FloatOrArray:
        """The exact risk in nats, at a given distance of the mean from zero.

        It varies under a shrinkage prior. Any other rule's is constant, and needs a closed form.

        Parameters
        ----------
        theta_norm : array_like
            The Euclidean norm of the true mean, in the units of the data.
        m : int
            The number of observations.
        n : int
            The number of future values.
        **constants : number
            The value of each known constant, by name.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("normal", "location", dim=3, prior="harmonic").compute_risk([0, 1, 5], m=2)
        array([0.40547, 0.47907, 0.60481])
        """
        return compute_risks(self.marginal_likelihood, theta_norm, m, n, constants)[()]

    def risk_estimate(
        self, m: int, n: int = 1, *, samples: int | None = None, seed: Seed = 0, **constants: object
    ) -> RiskEstimate:
        """The risk in nats by simulation, as an `estimate` and its `standard_error`.

        Parameters
        ----------
        m : int
            The number of observations.
        n : int
            The number of future values.
        samples : int, optional
            The number of simulated samples.
        seed : int or Generator
            The seed, or the source of random numbers.
        **constants : number
            The value of each known constant, by name.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> round(mm.derive("exponential").risk_estimate(5).estimate, 1)
        0.1
        """
        return simulate_risk(self.marginal_likelihood, m, n, samples, seed, constants)

    def plot_risk(self, sizes: ArrayLike | None = None, n: int = 1, **constants: object) -> Figure:
        """A figure of the risk against m, beside those of the other rules that have a formula.

        Under a shrinkage prior it is against the norm of the mean, beneath the constant risk of q*.

        Parameters
        ----------
        sizes : array_like of int, optional
            The values of m.
        n : int
            The number of future values.
        **constants : number
            The value of each known constant, by name.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").plot_risk([2, 4, 8]).axes[0].get_xlabel()
        'observations, m'
        """
        return plot_risk_curves(self.marginal_likelihood, sizes, n, constants)

"""What the regressions whose errors have an unknown shape share."""

from abc import ABC, abstractmethod

from minimaxsym.errors import MinimaxError
from minimaxsym.numerics.arrays import Array
from minimaxsym.posterior.posterior import ImproperPosteriorError
from minimaxsym.predictive.parameters import ParameterEstimate
from minimaxsym.predictive.predictive import Predictive
from minimaxsym.predictive.shapes.report import IntegratedConstant
from minimaxsym.regression.covariance import NewRows
from minimaxsym.regression.errors.estimates import (
    ParameterPosterior,
    compute_parameter_quantiles,
    estimate_parameters,
)
from minimaxsym.regression.predictive import Estimates
from minimaxsym.regression.responses import Responses


class ShapedErrorModel(ParameterPosterior, ABC):
    """A `FittedModel` with one integrated constant."""

    integrated_constants: dict[str, IntegratedConstant]

    @abstractmethod
    def predict_rows(self, new_rows: NewRows, shape: tuple[int, ...]) -> Predictive: ...

    @abstractmethod
    def append_rows(self, new_rows: NewRows, responses: Responses) -> ShapedErrorModel: ...

    @abstractmethod
    def compute_log_marginal(self) -> float: ...

    @property
    @abstractmethod
    def _estimated_constant(self) -> float:
        """At the maximum of the likelihood."""

    def compute_block_logpdf(self, new_rows: NewRows, y: Array) -> float:
        if len(y) == 1:
            return float(self.predict_rows(new_rows, ()).logpdf(y[0]))
        try:
            extended = self.append_rows(new_rows, Responses(y))
        except ImproperPosteriorError as error:
            return error.log_marginal
        return extended.compute_log_marginal() - self.compute_log_marginal()

    def compute_row_nats(self, start: int) -> Array:
        (name,) = self.integrated_constants
        raise MinimaxError(
            f"Each row's code length would take a new integral over {name}. Give {name} a value, "
            "or code a block of rows with predict."
        )

    def compute_estimates(self) -> Estimates:
        return estimate_parameters(self)

    def compute_parameter_quantiles(self, p: Array) -> Array:
        return compute_parameter_quantiles(self, p)

    def estimate_constants(self, level: float) -> dict[str, ParameterEstimate]:
        """The constant's row in a table of parameters."""
        ((name, constant),) = self.integrated_constants.items()
        return {
            name: ParameterEstimate(self._estimated_constant, *constant.posterior.interval(level))
        }

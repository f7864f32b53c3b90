"""The numeric form of a family on the line: generated code if it is closed, else quadrature."""

from minimaxsym.predictive.binding import BoundMarginal
from minimaxsym.predictive.form import NumericForm
lazy from minimaxsym.predictive.closed.form import ClosedForm
lazy from minimaxsym.predictive.integral.form import IntegralForm
lazy from minimaxsym.symbolic.marginal import MarginalLikelihood


def create_line_form(marginal: MarginalLikelihood | BoundMarginal) -> NumericForm:
    is_closed = (
        marginal.is_closed if isinstance(marginal, BoundMarginal) else marginal.form == "closed"
    )
    return ClosedForm(marginal) if is_closed else IntegralForm(marginal)

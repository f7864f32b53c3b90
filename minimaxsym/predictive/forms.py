"""Choose the numeric form of a marginal likelihood. Each is imported only when it is chosen."""

from minimaxsym.errors import MinimaxError
from minimaxsym.predictive.form import NumericForm
from minimaxsym.predictive.line import create_line_form
from minimaxsym.symbolic.marginal import MarginalLikelihood
lazy from minimaxsym.predictive.circle import CircleForm
lazy from minimaxsym.predictive.correlated.form import CorrelatedForm
lazy from minimaxsym.predictive.markov.form import MarkovForm
lazy from minimaxsym.predictive.shrinkage import ShrinkageForm
lazy from minimaxsym.predictive.sided import SidedForm
lazy from minimaxsym.predictive.vectors.form import VectorForm


def create_numeric_form(marginal: MarginalLikelihood) -> NumericForm:
    match marginal.kind:
        case "line":
            return create_line_form(marginal)
        case "signed-line":
            positive, negative = marginal.component, marginal.negative_component
            assert positive and negative
            return SidedForm(create_line_form(positive), create_line_form(negative))
        case "circle":
            return CircleForm(marginal)
        case "correlated":
            return CorrelatedForm(marginal)
        case "markov":
            return MarkovForm(marginal)
        case "shrinkage":
            return ShrinkageForm(marginal)
        case "action":
            raise MinimaxError(
                "no monotone change of variable makes this a location or scale group, so its q* "
                "is given as a ratio of integrals but cannot be fitted to data"
            )
    return VectorForm(marginal)

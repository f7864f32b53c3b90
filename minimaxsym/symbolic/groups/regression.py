"""Linear regression with Gaussian errors, for symbolic m, n and d."""

from collections.abc import Iterator

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.symbolic.collection import collect_logs
from minimaxsym.symbolic.conditions import find_singular_conditions
from minimaxsym.symbolic.groups.gaussian import (
    GaussianLikelihood,
    compute_one_step,
    require_gaussian,
)
from minimaxsym.symbolic.groups.vector import DESIGN_ROW, VectorContext
from minimaxsym.symbolic.haar import compute_tempered_prior, has_equivariant_prior
from minimaxsym.symbolic.marginal import MarginalLikelihood, build_cdf
from minimaxsym.symbolic.notation import Y, i
from minimaxsym.symbolic.ratio import Piece
from minimaxsym.symbolic.rules.multivariate_gaussian import VectorVariable
from minimaxsym.symbolic.steps import Label, Phrase, Step
from minimaxsym.symbolic.vector_notation import Dot, SquaredDistance
from minimaxsym.symbols import m, n, x

_JOINT_DENSITY = Label("joint density", r"q^*(\tilde{Y} \mid Y)")
_CODE_LENGTH = Label("code length", r"-\log q^*(\tilde{Y} \mid Y)")
_CRITERION = Label("criterion", r"\mathrm{MDL}(\gamma)")


def build_regression_marginal(family: Family) -> MarginalLikelihood:
    """The design X_m has one row for each observation, and X_N one for each of all m + n.

    Subexpressions: "information", the determinant of the information matrix.
    """
    context = VectorContext(family)
    group, dim, kernel = context.group, context.dim, require_gaussian(context)
    is_rss_positive = group.has_scale and has_equivariant_prior(family)
    assumption = {"positive" if is_rss_positive else "nonnegative": True}

    def create_statistics(suffix: str, subscript: str, size: sp.Expr) -> tuple[sp.Expr, ...]:
        return (
            sp.MatrixSymbol(context.create_name(f"X_{suffix}", f"X_{subscript}"), size, dim),
            # The moments are a vector, but SymPy treats a Sum as a scalar, so they need a symbol.
            context.create_vector(f"b_{suffix}", f"b_{subscript}"),
            context.create_vector(f"thetahat_{suffix}", rf"\hat{{\theta}}_{subscript}"),
            context.create_symbol(f"RSS_{suffix}", rf"\mathrm{{RSS}}_{subscript}", **assumption),
            context.create_symbol(f"S_{suffix}", rf"\lvert S_{subscript} \rvert", positive=True),
        )

    design, moments, estimate, rss, information = statistics = create_statistics("m", "m", m)
    pooling = dict(zip(statistics, create_statistics("N", "{m+n}", m + n), strict=True))
    new_row = context.create_vector("x_new", r"\tilde{x}")
    fitted = context.create_symbol("yhat", r"\hat{y}", real=True)
    leverage = context.create_symbol("h", nonnegative=True)
    model_length = context.create_symbol("L", r"L(\gamma)", real=True)

    gram, response = (
        sp.MatMul(sp.Transpose(design), design),
        context.transform(Y[i]) - kernel.center,
    )
    squares = (rss + SquaredDistance(group.location, estimate, gram)) / (group.scale or 1) ** 2
    location = VectorVariable(group.location, 0, ((gram, information),))
    likelihood = GaussianLikelihood(context, kernel, squares, location)
    term = likelihood.integrate_parameters(context.prior)

    def build_pieces(marginal: MarginalLikelihood) -> tuple[Piece]:
        gain = (x - fitted) ** 2 / (1 + leverage)
        growth = {information: 1 + leverage, rss: 1 + gain / rss}
        density = compute_one_step(term.value, {rss: gain}, growth)
        return (Piece(-sp.oo, sp.oo, density, 0, marginal.min_observations),)

    def build_criterion(marginal: MarginalLikelihood) -> sp.Expr:
        """The terms of the code length that differ between models, plus the model's own length."""
        terms = sp.Add.make_args(collect_logs(marginal.pooled_ratio))
        return sp.Add(*(t for t in terms if t.has(dim, *pooling, *pooling.values())), model_length)

    return context.build_marginal(
        (r for integration in term.integrations for r in integration.requirements),
        lambda: likelihood.build_steps(term),
        _build_final_steps,
        kind="regression",
        form="closed",
        constraints=() if is_rss_positive else find_singular_conditions(term.value, [rss]),
        subexpressions={"information": information},
        value=term.value,
        parts=(term,),
        definitions=lambda _: {
            moments: sp.Sum(DESIGN_ROW * response, (i, 1, m)),
            estimate: sp.MatMul(sp.Inverse(gram), moments),
            rss: sp.Sum((response - Dot(DESIGN_ROW, estimate)) ** 2, (i, 1, m)),
            information: sp.Determinant(gram),
            fitted: Dot(new_row, estimate) + kernel.center,
            leverage: SquaredDistance(new_row, sp.ZeroMatrix(dim, 1), sp.Inverse(gram)),
        },
        pooling=pooling,
        pieces=build_pieces,
        cdf=build_cdf,
        criterion=build_criterion,
        temper=lambda t: (
            likelihood.integrate_parameters(compute_tempered_prior(family, t), t).value
        ),
    )


def _build_final_steps(marginal: MarginalLikelihood) -> Iterator[Step]:
    text = Phrase("For {} future values, the ratio of marginals is as follows.", n)
    equations = (_JOINT_DENSITY, marginal.joint_density), (_CODE_LENGTH, marginal.code_length)
    yield Step("block", text, equations)
    text = Phrase("To select a model, drop the terms that all share and add the model's length.")
    yield Step("criterion", text, ((_CRITERION, marginal.criterion),))

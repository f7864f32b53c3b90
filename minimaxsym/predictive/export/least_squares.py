"""Programs for normal vectors and normal regression, whose state is a triangular factor.

The number of columns is fixed, so the loops over them are unrolled into the lowered form.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from minimaxsym.errors import MinimaxError
from minimaxsym.families.family import ConstantValues
from minimaxsym.families.vector_groups import VectorGroup
from minimaxsym.numerics.arrays import Array
from minimaxsym.predictive.export.fitted import describe_fit
from minimaxsym.predictive.export.rows import RowProgram, format_norm
from minimaxsym.symbolic.groups.gaussian import require_gaussian
from minimaxsym.symbolic.groups.normal import DISTANCE, MINORS_GROWTH
from minimaxsym.symbolic.groups.vector import VectorContext
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbols import m

MAX_COLUMNS = 64


class LeastSquaresProgram(RowProgram):
    """Rows v have the mean origin + mean, and deviations whose scatter matrix is rᵀr.

    If only the scatter's trace matters, r has one entry. A centred regression has an intercept,
    which `dim` counts.
    """

    def __init__(
        self, marginal: MarginalLikelihood, constants: ConstantValues, dim: int, is_centred: bool
    ) -> None:
        group, symbol = marginal.family.group, marginal.family.dim
        assert isinstance(group, VectorGroup)
        inputs = {"x": dim - is_centred, "y": 0} if group.is_regression else {"y": dim}
        if not 1 <= (count := max(inputs.values())) <= MAX_COLUMNS:
            raise MinimaxError(f"export takes 1 to {MAX_COLUMNS} columns, not {count}")
        super().__init__(
            marginal, constants | ({symbol: sp.Integer(dim)} if symbol.is_Symbol else {}), inputs
        )
        self.group, self.is_centred, self.error_mean = group, is_centred, "0.0"
        if group.is_regression:
            self.error_mean = self.format_formula(
                require_gaussian(VectorContext(marginal.family)).center
            )
        self.size = len(self.columns) if group.is_regression or group.matrix else 1  # of r
        indices = range(len(self.columns) * is_centred)
        self.fields += [f"{name}{k}" for name in ("origin", "mean") for k in indices]
        self.fields += [f"r{j}_{k}" for j in range(self.size) for k in range(j, self.size)]
        self._add_update()
        if group.is_regression:
            self._add_regression()
        else:
            self.entries = "logpdf", "code_length"
            self._add_vector_density()

    def build_fields(
        self, size: float, origin: Array, mean: Array, factor: Array
    ) -> dict[str, float]:
        """The state of a fit. `factor` is upper triangular, with rows of either sign."""
        factor = factor * np.where(np.diag(factor) < 0, -1, 1)[:, None]
        fields = {
            f"r{j}_{k}": factor[j, k] for j, k in zip(*np.triu_indices(self.size), strict=True)
        }
        for name, values in (("origin", origin), ("mean", mean)):
            fields |= {f"{name}{k}": value for k, value in enumerate(values)}
        return fields | {"m": size}

    def _format_coordinate(self, column: str) -> str:
        """The column on the scale where the group acts."""
        return column if column[0] == "x" else f"transform_value({column}, 0.0) - {self.error_mean}"

    def _generate_deviations(self, columns: Sequence[str]) -> Iterator[str]:
        for k, column in enumerate(columns):
            centre = f" - state.origin{k} - state.mean{k}" * self.is_centred
            yield f"v{k} = {self._format_coordinate(column)}{centre}"

    def _generate_solution(self, count: int) -> Iterator[str]:
        """Replace the first deviations by the solution of rᵀw = v."""
        for k in range(count):
            terms = "".join(f" - state.r{j}_{k} * v{j}" for j in range(k))
            yield f"v{k} = (v{k}{terms}) / state.r{k}_{k}"

    def _add_update(self) -> None:
        """Welford's update of the mean, then Givens rotations of the row into r."""
        lines: list[str] = []
        count = len(self.columns)
        if self.is_centred:
            lines += ["shrinkage = sqrt(state.m / m)"]
        for k, column in enumerate(self.columns):
            lines.append(f"v{k} = {self._format_coordinate(column)}")
            if self.is_centred:
                lines.append(f"origin{k} = state.origin{k} if state.m > 0 else v{k}")
                lines.append(f"v{k} = v{k} - origin{k} - state.mean{k}")
                lines += [f"mean{k} = state.mean{k} + v{k} / m", f"v{k} *= shrinkage"]
        for j in range(self.size):
            rest = [f"v{k}" for k in range(j, j + 1 if self.size == count else count)]
            lines.append(f"r{j}_{j} = {format_norm([f'state.r{j}_{j}', *rest])}")
            if j + 1 < self.size:
                lines.append(f"cosine = state.r{j}_{j} / r{j}_{j} if r{j}_{j} > 0 else 1.0")
                lines.append(f"sine = v{j} / r{j}_{j} if r{j}_{j} > 0 else 0.0")
            for k in range(j + 1, self.size):
                lines.append(f"r{j}_{k} = cosine * state.r{j}_{k} + sine * v{k}")
                lines.append(f"v{k} = cosine * v{k} - sine * state.r{j}_{k}")
        # A pivot must stand clear of the rounding errors of the rotations and of the data.
        tests = []
        for k in range(self.size - (not self.group.scale_symbols)):
            bound = " + ".join(f"abs(state.r{j}_{k})" for j in range(k + 1))
            rounding = f" + 1e-15 * sqrt(state.m) * abs(state.origin{k})" * (
                self.is_centred and k > 0
            )
            tests.append(f"state.r{k}_{k} > 1e-7 * ({bound}){rounding}")
        self.define_update(lines, tests)

    def _add_regression(self) -> None:
        count = self.size - 1
        solution = [*self._generate_deviations(self.columns[:-1]), *self._generate_solution(count)]
        fitted = [f"state.r{k}_{count} * v{k}" for k in range(count)]
        fitted += [f"state.mean{count}"] * self.is_centred
        first = "sqrt(1 + 1 / state.m)" if self.is_centred else "1.0"
        inflation = format_norm([first, *(f"v{k}" for k in range(count))])
        symbols = {str(symbol): symbol for symbol in self.marginal.definitions}
        roots = {symbols["RSS_m"]: (f"state.r{count}_{count}", 0), symbols["h"]: (inflation, 1)}
        origin = f"state.origin{count}" if self.is_centred else self.error_mean
        self.define_student(solution, origin, " + ".join(fitted), roots)

    def _add_vector_density(self) -> None:
        """The derivation's density is a function of the running sums of whitened squares."""
        symbols, count = self.marginal.subexpressions, len(self.columns)
        density = symbols["radial_density"].xreplace(self.values)
        varying = [f for f in sp.Mul.make_args(density) if f.has(DISTANCE, MINORS_GROWTH)]
        (kernel,) = (factor for factor in varying if factor.has(DISTANCE))
        peak = density.xreplace({DISTANCE: 0, MINORS_GROWTH: 1})
        lines = [*self._generate_deviations(self.columns)]
        if self.group.matrix:
            lines += self._generate_solution(count)
        elif self.group.has_scale:
            lines += (f"v{k} = v{k} / state.r0_0" for k in range(count))
        pivots = [f"log(state.r{k}_{k})" for k in range(self.size)]
        log_statistics = {
            symbols["squares"]: pivots[0],
            symbols["determinant"]: " + ".join(pivots),
            symbols["minors"]: " + ".join(f"{count - 1 - k} * {p}" for k, p in enumerate(pivots)),
        }
        terms = []
        gammas: dict[sp.Expr, sp.Expr] = {}  # the argument of each, by its power
        for factor in sp.Mul.make_args(peak):
            base, power = factor.as_base_exp()
            if base in log_statistics:
                terms.append(f"{self.format_formula(2 * power)} * ({log_statistics[base]})")
            elif isinstance(base, sp.gamma) and base.has(m) and power in {1, -1} - gammas.keys():
                gammas[power] = base.args[0]
            else:
                terms.append(self.format_formula(factor, is_log=True))
        if gammas:
            a, step = (
                self.format_formula(e) for e in (gammas[-1], sp.expand(gammas[1] - gammas[-1]))
            )
            terms += [f"compute_lgamma_remainder({a}, {step})", f"{step} * log({a})"]
        lines += [f"value = {' + '.join(terms)}", "distance = 0.0"]
        is_normal = isinstance(kernel, sp.exp)
        slope = (
            (kernel.exp if is_normal else kernel.base)
            .diff(DISTANCE)
            .xreplace({symbols["squares"]: 1})
        )
        rate = self.format_formula(slope)
        inner_power = sum((f.as_base_exp()[1] for f in varying if f != kernel), sp.S.Zero)
        for k, column in enumerate(self.columns):
            lines.append(f"distance = compute_norm3(distance, v{k}, 0.0)")
            if not self.family.transform.is_identity:
                lines.append(f"value += compute_log_slope({column})")
            if not is_normal and (power := kernel.exp if k == count - 1 else inner_power):
                growth = f"compute_softplus(2 * log(distance) + log({rate}))"
                lines.append(f"value += {self.format_formula(power)} * {growth}")
        lines += [f"value += {rate} * distance * distance"] * is_normal
        is_known = " and ".join(["check_state(state)", *(f"{c} == {c}" for c in self.columns)])
        arguments = ", ".join(self.columns)
        lines.append(f"return (value if check_value({arguments}) else -inf) if {is_known} else nan")
        self.define_function(f"evaluate_logpdf(state, {arguments})", *lines)


def export_vector_fit(
    marginal: MarginalLikelihood,
    constants: ConstantValues,
    scatter: tuple[float, Array, Array, Array, Array],
    language: str,
    name: str,
) -> str:
    """`scatter` starts with the size, the origin, the mean's offset from it, and the factor."""
    size, origin, offset, factor, _ = scatter
    program = LeastSquaresProgram(
        marginal, constants, len(origin), marginal.family.group.has_location
    )
    fields = program.build_fields(size, origin, offset, factor)
    return program.export_source(
        language, name, describe_fit(marginal, program.family, int(size)), fields
    )

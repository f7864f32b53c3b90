"""The library's standard distributions, as functions of floats or of arrays that broadcast.

W is beta-prime with shapes (a, b). T is Student's t, or standard normal if df is infinite.
"""

from numpy.typing import ArrayLike

from minimaxsym.codegen.program import Program
from minimaxsym.codegen.runtime import CodeCache, Executable
from minimaxsym.codegen.targets.numpy import CompiledFunction
from minimaxsym.numerics.arrays import Array

_LIBRARY = Program()
_EXECUTABLE = Executable(CodeCache(_LIBRARY).get_source)


class _LibraryFunction(CompiledFunction):
    def __call__(self, *arguments: ArrayLike) -> Array:
        return _EXECUTABLE.call_function(self.name, *arguments)


compute_log_beta = _LibraryFunction(_LIBRARY, "compute_lbeta")
"""(a, b) -> log B(a, b)."""
compute_beta_prime_logcdf = _LibraryFunction(_LIBRARY, "compute_beta_logcdf")
"""(a, b, s) -> log P(log W < s). The other tail is at (b, a, −s)."""
compute_t_logpdf = _LibraryFunction(_LIBRARY, "compute_t_logpdf")
"""(df, deviation, scale) -> the log density of scale · T at `deviation`."""
compute_t_logsf = _LibraryFunction(_LIBRARY, "compute_t_logsf")
"""(df, deviation, scale) -> log P(scale · T > deviation)."""
compute_t_isf = _LibraryFunction(_LIBRARY, "compute_t_isf")
"""(df, p) -> the t with P(T > t) = p, for p ≤ 1/2."""

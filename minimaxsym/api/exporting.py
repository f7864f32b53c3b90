"""A derivation as functions and source code."""

from functools import partial

from minimaxsym.api.fitting import FitMethods
from minimaxsym.errors import MinimaxError
from minimaxsym.reporting import views
lazy from minimaxsym.predictive.functions import PlainFunction
lazy from minimaxsym.predictive.generation import CodeRequest


class ExportMethods(FitMethods):
    """The members of `Derivation` that generate code."""

    def lambdify(
        self, what: str = "logpdf", backend: str = "numpy", **constants: object
    ) -> PlainFunction:
        """A plain function f(future, data).

        Parameters
        ----------
        what : str
            The method of the predictive that it computes, such as "cdf" or "code_length".
        backend : {"numpy", "numba", "mpmath"}
            What evaluates it. With "numba", a user's own `@njit` code can call it too. With
            "mpmath", it takes the number of digits as `dps`.
        **constants : number
            The value of each known constant, by name.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> mm.derive("exponential").lambdify("cdf")([1, 2], [1, 2, 4])
        array([0.33008, 0.52949])
        """
        if backend not in ("numpy", "numba", "mpmath"):
            raise MinimaxError(f'the backend must be "numpy", "numba" or "mpmath", not {backend!r}')
        fit = partial(self._choose_form(constants).fit, constants=constants)
        return CodeRequest(self.marginal_likelihood, constants).build_function(what, backend, fit)

    def export(self, language: str, name: str = "q", **constants: object) -> str:
        """Standalone source text.

        Parameters
        ----------
        language : {"python", "c", "r", "h"}
            The target. "h" is a header for the C, if that is to be compiled on its own.
        name : str
            The prefix of every exported function.
        **constants : number or frozen SciPy distribution
            The value or the prior of each constant, by name, and a symbolic dimension's value.

        Examples
        --------
        >>> import minimaxsym as mm
        >>> "wait_logpdf" in mm.derive("exponential").export("c", "wait")
        True
        """
        request = CodeRequest(self.marginal_likelihood, constants)
        heading = views.render_export_header(self.marginal_likelihood, request.values)
        return request.export_source(language, name, heading)

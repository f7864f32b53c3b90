"""Claims as researchers write them: factorials, sums, their own statistics, and vectors."""

import pytest
from claim_cases import derive_family

import minimaxsym as mm
from minimaxsym.verification.checks import Verifier

STUDENT = (
    "gamma(m/2)/(gamma((m - 1)/2)*sqrt(pi*(m - 1)*(1 + 1/m))*s)"
    "*(1 + (y - c)^2/((m - 1)*(1 + 1/m)*s^2))^(-m/2)"
)
MULTIVARIATE = (
    "gamma((nu + d)/2)/(gamma(nu/2)*(nu*pi)^(d/2)*sqrt(det(V)))*(1 + {}/nu)^(-(nu + d)/2) "
    "where nu = m - d, V = (m + 1)*S/(m*nu)"
)
SPHERICAL = (
    "gamma(m*d/2)/(gamma(nu/2)*(nu*pi*v)^(d/2))*(1 + {}/(nu*v))^(-m*d/2) "
    "where nu = (m - 1)*d; v = (1 + 1/m)*{}/nu"
)
NESTED_DEFINITIONS = ", ".join(f"a{k} = sin(a{k + 1}) + cos(a{k + 1})" for k in range(19))
TRUE_CLAIMS = [
    ("exponential", "factorial(m)/factorial(m - 1)*T^m/(T + y)^(m + 1)"),
    ("exponential", "m!/(m - 1)!*T^m/(T + y)^(m + 1)"),
    ("exponential", "binomial(m, 1)*sum(Y[i])^m/(sum(Y) + y)^(m + 1)"),
    ("exponential", "m*Sum(Y[k], (k, 1, m))^m/(sum(Y[j], j = 1..m) + y)^(m + 1)"),
    ("exponential", "(1 + y/(m*a))^(-m - 1)/a where a = mean(Y)"),
    ("exponential", "m*T^m/(T + y)^(m + 1), where T = sum(Y[i], i = 1..m)"),
    ("normal", f"{STUDENT} where s² = SS/(m − 1) and c = Ybar"),
    ("normal", f"{STUDENT} where s^2 = sum((Y[i] - c)^2, i = 1..m)/(m - 1), c = sum(Y_i)/m"),
    ("normal", f"{STUDENT} where\n s = sqrt((sum(Y^2) - sum(Y)^2/m)/(m - 1))\n c = mean(Y)"),
    ("normal", f"{STUDENT} where s**2 = sum((Y - mean(Y))^2)/(m - 1); c = Ybar"),
    ("lognormal", f"{STUDENT.replace('(y', '(log(y)')}/y where s^2 = SS/(m-1), c = log(prod(Y))/m"),
    ("uniform scale", "m/(m + 1)*b^m/max(b, y)^(m + 1) where b = max(Y)"),
    ("uniform", "(m-1)/(m+1)*(b - a)^(m-1)/(max(b, y) - min(a, y))^m where a = min(Y), b = max(Y)"),
    ("affine", MULTIVARIATE.format("form(y - Ybar, inv(V))")),
    ("affine", MULTIVARIATE.format("(Ybar - y).T*inv(V)*(Ybar - y)")),
    ("affine", MULTIVARIATE.format("u' V^-1 @ u") + ", u = y - mean(Y)"),
    (
        "affine",
        MULTIVARIATE.format("form(y - Ybar, inv(V))").replace("*S", "*sum(outer(Y - Ybar))"),
    ),
    ("vector normal", SPHERICAL.format("||y - Ybar||^2", "SS")),
    ("vector normal", SPHERICAL.format("dot(y - Ybar, y - Ybar)", "sum(norm(Ybar - Y[i])^2)")),
    ("vector normal", SPHERICAL.format("norm((y - Ybar)/2)^2*4", "SS")),
    (
        "regression-scale",
        "gamma((k + 1)/2)/(gamma(k/2)*sqrt(pi*k*v))*(1 + (y - yhat)^2/(k*v))^(-(k + 1)/2) "
        "where k = m - d, s^2 = RSS_m/k, v = s^2*(1 + h)",
    ),
]
FALSE_CLAIMS = [
    ("exponential", "m*sum(Y)^m/(sum(Y) + y)^(m + 1)*max(Y)/min(Y)"),
    ("exponential", "m*a^m/(a + y)^(m + 1) where a = sum(Y[i], i = 2..m) + 1"),
    ("normal", f"{STUDENT} where s^2 = SS/m, c = Ybar"),
    ("normal", f"{STUDENT} where s^2 = sum(Y^2)/(m - 1), c = Ybar"),
    ("affine", MULTIVARIATE.format("form(y - Ybar, inv(2*V))")),
    ("affine", MULTIVARIATE.format("form(y - Ybar, inv(V))").replace("det(V)", "det(2*V)/4")),
    ("vector normal", SPHERICAL.format("norm(2*(y - Ybar))^2/2", "SS")),
]


def check_claim(family, claim):
    marginal = derive_family(family).marginal_likelihood
    return Verifier.from_claim(marginal, claim, {}).check_claim()


@pytest.mark.parametrize(("family", "claim"), TRUE_CLAIMS)
def test_a_true_claim_is_proved(family, claim):
    assert check_claim(family, claim).status == "proved"


@pytest.mark.parametrize(("family", "claim"), FALSE_CLAIMS)
def test_a_false_claim_is_refuted(family, claim):
    assert check_claim(family, claim).status == "failed"


@pytest.mark.parametrize(
    ("family", "claim", "message"),
    [
        ("exponential", "a/y where a = b, b = 2*a", "in terms of itself"),
        ("exponential", "a/y where a = 1, a = 2", "one definition each"),
        ("exponential", "a/y where a + 1 = T", "one definition each"),
        ("exponential", "1/y where m = 3", "another meaning"),
        ("exponential", "1/y where y = T", "another meaning"),
        ("exponential", "a/y where a = T > 1", "by a formula"),
        ("exponential", f"a0 where {NESTED_DEFINITIONS}, a19 = T", "expands to more than"),
        ("exponential", "sum(T)/y", "needs Y"),
        ("exponential", "Y/y", "uses i"),
        ("exponential", "a where a = __import__('os')", "cannot read"),
        ("affine", "(y - Ybar)^2/S", "as a number"),
        ("affine", "norm(y - Ybar)", "no multiple"),
        ("affine", "form(y - Ybar, S)", "no multiple"),
        ("affine", "form(y - 2*Ybar, inv(S))", "no multiple"),
        ("affine", "det(S + 1)", "no multiple"),
    ],
)
def test_an_invalid_claim_is_refused_with_its_reason(family, claim, message):
    with pytest.raises(mm.MinimaxError, match=message):
        check_claim(family, claim)

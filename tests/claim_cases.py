"""True claims in many spellings, and false ones that are wrong in few places or by little.

Each true claim is written from the textbook form of q*. In a claim, Q stands for the first true
claim of its family, in parentheses.
"""

from functools import cache

import minimaxsym as mm

CIRCLE = mm.Group("z + theta", period="2*pi")
FAMILIES = {
    "exponential": ("exponential", None, {}),
    "normal": ("normal", None, {}),
    "normal location": ("normal", "location", {}),
    "normal scale": ("normal", "scale", {}),
    "lognormal": ("lognormal", None, {}),
    "gamma": ("gamma", None, {}),
    "weibull": ("weibull", "scale", {}),
    "pareto": ("pareto", "scale", {}),
    "uniform": ("uniform", None, {}),
    "uniform scale": ("uniform", "scale", {}),
    "uniform location": ("1", "location", {"support": (0, 1)}),
    "shifted exponential": ("exp(-z)", "location", {"support": "z > 0"}),
    "two-parameter exponential": ("two-parameter-exponential", None, {}),
    "half-normal location": ("exp(-z**2/2)", "location", {"support": "z > 0"}),
    "logit-normal": ("exp(-z**2/2)", "location", {"transform": "log(y/(1-y))"}),
    "signed exponential": ("exponential", None, {"signed": True}),
    "von Mises": ("exp(k*cos(z))", CIRCLE, {}),
    "affine": ("normal", "affine", {"dim": "d"}),
    "affine plane": ("normal", "affine", {"dim": 2}),
    "vector normal": ("normal", "location-scale", {"dim": "d"}),
    "triangular": ("normal", "triangular", {"dim": "d"}),
    "regression": ("normal", "regression", {"dim": "d"}),
    "regression-scale": ("normal", "regression-scale", {"dim": "d"}),
    "coordinates": ("exp(-z)", "location", {"support": "z > 0", "dim": "d"}),
    "shared scale": ("exponential", "location-scale", {"dim": "d"}),
}

_FORM = "form(y - Ybar, inv(S))"
_LEADING_FORM = "form((y - Ybar)[:j], inv(S[:j, :j]))"
_TRUE = {
    "exponential": [
        "m*T^m/(T + y)^(m + 1)",
        "m/T/(1 + y/T)^(m + 1)",
        "exp(log(m) + m*log(T) - (m + 1)*log(T + y))",
        "exp(-(m + 1)*log1p(y/T))/(T*beta(1, m))",
        "factorial(m)/factorial(m - 1)*(T/(T + y))^m/(T + y)",
        "m*T^m/(T*(T + y)^m + y*(T + y)^m)",
        "m*sum(Y[i], i = 1..m)^m/(sum(Y[i], i = 1..m) + y)^(m + 1)",
        "Q if y >= 0 else 0",
        "Piecewise((0, y <= 0), (Q, True))",
        "Heaviside(y)*m*T^m/(T + abs(y))^(m + 1)",
        "T/(T + y)^2 if m == 1 else Q",
        "Q if m < 5000 else m/T*(1 + y/T)^(-m - 1)",
        "Q*max(m, 1)/m",
        "q*(y) = Q",
    ],
    "normal": [
        "gamma(m/2)/gamma((m - 1)/2)*sqrt(m/(pi*(m + 1)*SS))"
        "*(1 + m*(y - Ybar)^2/((m + 1)*SS))^(-m/2)",
        "sqrt(m/((m + 1)*SS))/beta(1/2, (m - 1)/2)/(1 + m/(m + 1)*abs(y - Ybar)^2/SS)^(m/2)",
        "sqrt(m/(m + 1))*SS^((m - 1)/2)/beta(1/2, m/2 - 1/2)"
        "*(SS + (m*y^2 - 2*m*y*Ybar + m*Ybar^2)/(m + 1))^(-m/2)",
        "2^(m - 2)*gamma(m/2)^2/(pi*gamma(m - 1))*sqrt(m/(m*SS + SS))"
        "/sqrt(1 + m*(y - Ybar)^2/((m + 1)*SS))^m",
        "exp(loggamma(m/2) - loggamma((m - 1)/2) + (log(m) - log(pi*(m + 1)*SS))/2"
        " - m/2*log(1 + m*(y - Ybar)^2/((m + 1)*SS)))",
        "Q*(sum(Y[i]^2, i = 1..m) - m*Ybar^2)/SS",
    ],
    "normal location": [
        "exp(-(y - Ybar)^2/(2*sigma^2*(1 + 1/m)))/sqrt(2*pi*sigma^2*(1 + 1/m))",
        "sqrt(m/(2*pi*(m + 1)))/sigma*exp(m*y*Ybar/((m + 1)*sigma^2))"
        "/exp(m*(y^2 + Ybar^2)/(2*(m + 1)*sigma^2))",
    ],
    "normal scale": [
        "T^(m/2)/(beta(1/2, m/2)*(T + y^2)^((m + 1)/2))",
        "T^(m/2)/beta(1/2, m/2)*abs(y)^(-m - 1)*(1 + T/y^2)^(-(m + 1)/2)",
    ],
    "lognormal": [
        "sqrt(m/((m + 1)*SS))/(y*beta(1/2, (m - 1)/2))"
        "*(1 + m*(log(y) - Xbar)^2/((m + 1)*SS))^(-m/2)",
        "sqrt(m/((m + 1)*SS))/beta(1/2, (m - 1)/2)*exp(-log(y))"
        "*(1 + m*log(y/exp(Xbar))^2/((m + 1)*SS))^(-m/2)",
    ],
    "gamma": [
        "y^(k - 1)*T^(k*m)/(beta(k, k*m)*(T + y)^(k*m + k))",
        "gamma(k*m + k + 1)/(gamma(k + 1)*gamma(k*m + 1))*k*m/(m + 1)"
        "*(y/(T + y))^k*(T/(T + y))^(k*m)/y",
        "m*T^m/(T + y)^(m + 1) if k == 1 else Q",
    ],
    "weibull": ["k*m*y^(k - 1)*T^m/(T + y^k)^(m + 1)", "k*m/y*y^k*T^m/(T + exp(k*log(y)))^(m + 1)"],
    "pareto": [
        "a*m/(m + 1)*y^(a*m - 1)*Y_min^(-a*m) if 0 < y < Y_min "
        "else a*m/(m + 1)*Y_min^a/y^(a + 1) if y > 0 else 0",
        "a*m/(m + 1)*min(y, Y_min)^(a*(m + 1))/(Y_min^(a*m)*y^(a + 1))",
        "a*m/((m + 1)*y)*min((y/Y_min)^(a*m), (Y_min/y)^a)",
    ],
    "uniform": [
        "(m - 1)/(m + 1)*R^(m - 1)/(max(y, Y_max) - min(y, Y_min))^m",
        "(m - 1)/(m + 1)*(Y_max - Y_min)^(m - 1)/max(R, y - Y_min, Y_max - y)^m",
        "(m - 1)/(m + 1)*R^(m - 1)*2^m/(R + abs(y - Y_min) + abs(y - Y_max))^m",
    ],
    "uniform scale": [
        "m/(m + 1)*Y_max^m/max(y, Y_max)^(m + 1)",
        "m/(m + 1)*(0 if y < 0 else 1/Y_max if y <= Y_max else Y_max^m/y^(m + 1))",
        "m/((m + 1)*Y_max)*min(1, (Y_max/y)^(m + 1))",
    ],
    "uniform location": ["max(0, 1 - max(y, Y_max) + min(y, Y_min))/(1 - R)"],
    "shifted exponential": [
        "m/(m + 1)*(exp(Y_min - y) if y > Y_min else exp(m*(y - Y_min)))",
        "m/(m + 1)*exp((m + 1)*min(y, Y_min) - m*Y_min - y)",
        "m/(m + 1)*min(exp(Y_min - y), exp(m*(y - Y_min)))",
        "m/(m + 1)*(Heaviside(y - Y_min)*exp(Y_min - y) + Heaviside(Y_min - y)*exp(y - Y_min)^m)",
        "if y < Y_min: m/(m + 1)*exp(m*(y - Y_min)) otherwise: m/(m + 1)*exp(Y_min - y)",
    ],
    "two-parameter exponential": [
        "m*(m - 1)/(m + 1)*D^(m - 1)/(D + max(y - Y_min, m*(Y_min - y)))^m"
    ],
    "half-normal location": [
        "sqrt(2*m/(pi*(m + 1)))*exp(-m*(y - Ybar)^2/(2*(m + 1)))"
        "*(1 + erf(sqrt((m + 1)/2)*(min(y, Y_min) - (m*Ybar + y)/(m + 1))))"
        "/(1 - erf(sqrt(m/2)*(Ybar - Y_min)))"
    ],
    "logit-normal": [
        "sqrt(m/(2*pi*(m + 1)))*(1/y + 1/(1 - y))"
        "*exp(-m*(log(y) - log(1 - y) - Xbar)^2/(2*(m + 1)))"
    ],
    "signed exponential": [
        "m*T^m/(T + s*y)^(m + 1)",
        "m*T^m/(T + abs(y))^(m + 1) if s*y > 0 else 0",
    ],
    "von Mises": [
        "besseli(0, k*sqrt((C + cos(y))^2 + (S + sin(y))^2))"
        "/(2*pi*besseli(0, k)*besseli(0, k*sqrt(C^2 + S^2)))",
        "besseli(0, k*sqrt(1 + C^2 + S^2 + 2*C*cos(y) + 2*S*sin(y)))"
        "/(2*pi*besseli(0, k)*besseli(0, sqrt(k^2*C^2 + k^2*S^2)))",
    ],
    "affine": [
        "gamma(m/2)/gamma((m - d)/2)*(m/(pi*(m + 1)))^(d/2)/sqrt(det_S)"
        f"*(1 + m/(m + 1)*{_FORM})^(-m/2)",
        f"gamma(d/2)/beta(d/2, (m - d)/2)*m^(d/2)*(m + 1)^((m - d)/2)/sqrt(pi^d*det_S)"
        f"/(m + 1 + m*{_FORM})^(m/2)",
        f"m*(m - 2)/(2*pi*(m + 1)*sqrt(det_S))*(1 + m/(m + 1)*{_FORM})^(-m/2) if d == 2 else Q",
    ],
    "affine plane": [
        f"gamma(m/2)/gamma(m/2 - 1)*m/(pi*(m + 1)*sqrt(det_S))*(1 + m/(m + 1)*{_FORM})^(-m/2)"
    ],
    "vector normal": [
        "gamma(m*d/2)/gamma((m*d - d)/2)*(m/(pi*(m + 1)))^(d/2)*SS^((m - 1)*d/2)"
        "/(SS + m/(m + 1)*norm(y - Ybar)^2)^(m*d/2)"
    ],
    "triangular": [
        f"gamma(m/2)/gamma((m - d)/2)*(m/(pi*(m + 1)))^(d/2)/sqrt(det_S)"
        f"*(1 + m/(m + 1)*{_FORM})^((d - m - 1)/2)"
        f"/product(1 + {_LEADING_FORM}/(1 + 1/m), j = 1..d - 1)"
    ],
    "regression": ["exp(-(y - yhat)^2/(2*sigma^2*(1 + h)))/sqrt(2*pi*sigma^2*(1 + h))"],
    "regression-scale": [
        "(1 + (y - yhat)^2/((1 + h)*RSS_m))^(-(m - d + 1)/2)"
        "/(beta(1/2, (m - d)/2)*sqrt((1 + h)*RSS_m))",
        "gamma((m - d + 1)/2)/gamma((m - d)/2)/sqrt(pi + pi*h)*RSS_m^((m - d)/2)"
        "/(RSS_m + (y - yhat)^2/(1 + h))^((m - d + 1)/2)",
    ],
    "coordinates": [
        "product(m/(m + 1)*exp(-max(y[l] - Y_min(l), m*(Y_min(l) - y[l]))), l = 1..d)",
        "m/(m + 1)*exp(-max(y - Y_min, m*(Y_min - y)))",
    ],
    "shared scale": [
        "(m/(m + 1))^d*gamma(m*d)/gamma(m*d - d)*D_sum^(m*d - d)"
        "/(D_sum + sum(max(y[l] - Y_min(l), m*(Y_min(l) - y[l])), l = 1..d))^(m*d)"
    ],
}
_FALSE = {
    "exponential": [
        "min(m,7)*T^min(m,7)/(T+y)^(min(m,7)+1)",
        "Q*min(m, 10^9)/m",
        "Q if m != 137 else 2*Q",
        "Q*sign((m - 50)^2)",
        "Q*(m^2 - 49)/((m - 7)*(m + 7))",
        "Q*(1 + exp(m - 1000))",
        "Q*(1 + (m - 1)*(m - 2)*(m - 3)*(m - 6)/10^20)",
        "Q*(1 + 1e-12)",
        "Q*(1 + 1e-200)",
        "Q + 1e-300",
        "Q*Heaviside(1e9 - y)",
        "Q*(1 + max(0, y/T - 1e6))",
        "Q*(2 if T == 3 else 1)",
        "Q*(2 if 1000 < T < 1000.001 else 1)",
        "Q*(2 if m > 50 and T > 1e4 and y < 1e-3 else 1) if y > 0 else 0",
        "0 if y < 0 else 7 if y == 12.5 else Q",
        "Q if y > -5 else 0",
        "Q if y > 0 else 0 if y > -1e6 else 1e-9",
        "Q + max(0, -y - 100)",
        "Q*sqrt((T - 1e8)^2)/(1e8 - T)",
        "Q*(1 + Heaviside(m^2 - 5000))",
        "Q*(1 + Heaviside(T^2 - 1e7))",
    ],
    "normal": [
        "Q*(1 + 1e-12*Ybar)",
        "Q*(1 if abs(y - Ybar) < 40*sqrt(SS) else 0)",
        "Q*(1 if SS > 1e-20 else 2)",
        "Q*(1 if Ybar > -1e7 or SS < 1e5 else 2)",
        "Q*3.14159265358979/pi",
        "Q*sqrt((y - Ybar)^2)/(y - Ybar)",
        "Q*gamma(m - 1)/gamma(min(m, 30) - 1)",
    ],
    "normal location": ["Q*min(sigma, 1e6)/sigma"],
    "normal scale": ["T^(m/2)/beta(1/2, m/2)*y^(-m - 1)*(1 + T/y^2)^(-(m + 1)/2)"],
    "lognormal": ["Q*y/max(y, 1e-30)", "Q if y > 0 else 1 if y < -2 else 0"],
    "gamma": [
        "Q*max(k, 0.01)/k",
        "Q*(2 if 20 < k < 21 else 1)",
        "Q*(2 if k == 0.3 else 1)",
        "Q*(2 if k*m > 1e5 else 1)",
    ],
    "weibull": ["Q*(1 if y^k < 1e12*T else 0)"],
    "pareto": ["a*m/((m + 1)*y)*min((y/Y_min)^(a*m), (Y_min/y)^min(a, 100))"],
    "uniform": ["Q*(1 if R < 1e5 else 1.001)", "(m - 1)/(m + 1)*R^(m - 1)/max(R, y - Y_min)^m"],
    "uniform scale": ["m/(m + 1)*(1/Y_max if y <= Y_max else Y_max^m/y^(m + 1))"],
    "uniform location": ["Q*sign(R)", "Q*(1 if R < 0.9999 else 2)"],
    "shifted exponential": ["m/(m + 1)*exp(-max(y - Y_min, min(m, 999)*(Y_min - y)))"],
    "logit-normal": ["Q*(1 if y < 1 - 1e-9 else 0) if y > 0 else 0"],
    "signed exponential": ["m*T^m/(T + y)^(m + 1)", "Q if y > 0 else 0"],
    "von Mises": ["Q*min(m, 50)/m", "Q*(1 if k < 300 else 2)", "Q*(1 + 1e-12*sin(y))"],
    "affine": [
        "Q*d/2",
        "Q*(1 + (d - 1)*(d - 2)*(d - 3)/1e15)",
        "Q*min(d, 1000)/d",
        "Q*(2 if m > d + 500 else 1)",
        f"Q*Heaviside(1e8 - {_FORM})",
        "Q*max(det_S, 1e-40)/det_S",
    ],
    "affine plane": ["Q*min(m, 9)/m", "Q*(1 + 1e-12)"],
    "vector normal": ["Q*(2 if d == 17 and m == 4 else 1)", "Q*(1 + norm(y - Ybar)/1e30)"],
    "triangular": ["Q*min(d, 5)/d", "Q*(1 + 1e-12)"],
    "regression": ["Q*(1 if h < 1e4 else 2)", "Q*(2 if m == d else 1)"],
    "regression-scale": [
        "(1 + (y - yhat)^2/((1 + h)*RSS_m))^(-(m - 1)/2)"
        "/(beta(1/2, (m - 2)/2)*sqrt((1 + h)*RSS_m))",
        "Q*sign(h)",
    ],
    "coordinates": ["Q*min(d, 6)/d", "Q*(1 + 1e-12)"],
    "shared scale": ["Q*d/2", "Q*min(m, 100)/m"],
}


def _list_claims(claims):
    return [
        (name, text.replace("Q", f"({_TRUE[name][0]})"))
        for name, texts in claims.items()
        for text in texts
    ]


TRUE_CLAIMS, FALSE_CLAIMS = _list_claims(_TRUE), _list_claims(_FALSE)


@cache
def derive_family(name):
    density, group, options = FAMILIES[name]
    return mm.derive(density, group, **options)

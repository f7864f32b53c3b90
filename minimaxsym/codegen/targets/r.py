"""The R target. It needs only the packages that come with R.

Every function is vectorized. A loop puts its items on a second dimension, and relies on recycling.
"""

import ast
import re

from minimaxsym.codegen.library.primitives import QUADRATURE_RULES, UNARY_FUNCTIONS
from minimaxsym.codegen.program import get_parameters, match_reduction
from minimaxsym.codegen.targets.printer import BracePrinter, wrap_code
from minimaxsym.codegen.targets.unit import ExportUnit, find_rules, format_comment, format_items

_HELPERS = {
    "test": "function(x) if (anyNA(x)) x & !is.na(x) else x",
    "select": """function(test, yes, no) {
    if (all(test)) return(yes)
    if (!any(test)) return(no)
    n <- max(length(test), length(yes), length(no))
    index <- which(rep_len(test, n))
    replace(rep_len(no, n), index, rep_len(yes, n)[index])
}""",
    "count_elements": """function(frame = sys.parent()) {
    arguments <- mget(names(formals(sys.function(frame))), sys.frame(frame))
    max(1L, lengths(arguments)[vapply(arguments, is.atomic, NA)])
}""",
    "partition": """function(test, frame = sys.parent()) { # call the caller again on each subset
    caller <- sys.function(frame)
    arguments <- mget(names(formals(caller)), sys.frame(frame))
    is_vector <- vapply(arguments, is.atomic, NA) & lengths(arguments) > 1
    n <- max(lengths(arguments)[is_vector])
    result <- logical(n)
    for (index in list(which(rep_len(test, n)), which(!rep_len(test, n)))) {
        subset <- lapply(arguments[is_vector], function(value) rep_len(value, n)[index])
        result[index] <- do.call(caller, replace(arguments, is_vector, subset))
    }
    result
}""",
    "sum_rows": "function(x, n, k) .rowSums(rep_len(x, n * k), n, k)",
    "max_rows": """function(x, n, k) {
    if (n == 1) return(max(x))
    x <- matrix(rep_len(x, n * k), n)
    x[cbind(seq_len(n), max.col(x, "first"))]
}""",
    "min_rows": "function(x, n, k) -@max_rows(-x, n, k)",
    "copysign": "function(a, b) abs(a) * (1 - 2 * @test(b + 1 / b < 0))",
    "erf": """function(x) {
    @select(@test(abs(x) < 1e-9), x * 2 / sqrt(pi), sign(x) * stats::pchisq(2 * x * x, 1))
}""",
    "erfc": "function(x) 2 * stats::pnorm(-x * sqrt(2))",
    # R's own functions are faster than the library's series. Where exp(s) is out of range, the
    # leading term is exact.
    "compute_beta_logcdf": """function(a, b, s) {
    below <- function() stats::pbeta(1 / (1 + exp(-s)), a, b, log.p = TRUE)
    above <- function() stats::pbeta(1 / (1 + exp(s)), b, a, lower.tail = FALSE, log.p = TRUE)
    value <- @select(@test(s < 0), below(), above())
    value <- @select(@test(s > 700), log1p(-exp(-b * s - log(b) - lbeta(a, b))), value)
    @select(@test(s < -700), a * s - log(a) - lbeta(a, b), value)
}""",
    "compute_student_logsf": """function(df, sign, s) {
    t <- base::sign(sign) * exp(0.5 * s + 0.5 * log(df))
    value <- stats::pt(t, df, lower.tail = FALSE, log.p = TRUE)
    if (!anyNA(s) && max(s) <= 1300) return(value)
    @select(@test(s > 1300 & sign > 0), -df / 2 * s - log(df) - lbeta(df / 2, 0.5), value)
}""",
    "evaluate_points": """function(evaluate, s, y) {
    level <- compiler::enableJIT(0) # compiling vector code takes longer than running it
    on.exit(compiler::enableJIT(level))
    if (!length(y)) return(numeric())
    values <- rep_len(as.double(suppressWarnings(evaluate(s, as.double(y)))), length(y))
    if (anyNA(values)) values[is.na(values)] <- NaN
    values
}""",
}

PRIMITIVES = {
    **{f: f + "({})" for f in (*UNARY_FUNCTIONS, "abs", "lgamma", "floor")},
    **{f: f"p{f}.int" + "({}, {})" for f in ("min", "max")},
    **{f: "@" + f + "({})" for f in ("erf", "erfc")},
    **{f: "@" + f + "({}, {}, {})" for f in ("compute_beta_logcdf", "compute_student_logsf")},
    "compute_normal_logsf": "stats::pnorm({}, lower.tail = FALSE, log.p = TRUE)",
    "compute_student_isf": "stats::qt({1}, {0}, lower.tail = FALSE)",
    "ndtri": "stats::qnorm({})",
    "copysign": "@copysign({}, {})",
    "tgamma": "gamma({})",
    "pow": "(({}) ^ ({}))",
    "int": "{}",
    "isfinite": "is.finite({})",
    "inf": "Inf",
    "nan": "NaN",
}

_USAGE = """\
state <- {0}_update({0}_init(), observations); then {0}_logpdf(state, y) and the rest, for
a vector y. Results are NaN until the data determine q*, and wherever they cannot be
computed to 1e-8. Code lengths are in bits."""

_UPDATE_STATISTICS = """\
    for (y in lower[lower == upper]) {{
        s[seq_len({count})] <- suppressWarnings(if (s$m == 0) @create_row(y) else @append_row(s, y))
    }}"""

_LINE_FUNCTIONS = """\
# Each observation lies between lower and upper, which may be infinite.
{prefix}_update_censored <- function(s, lower, upper) {{
    if (!length(lower) && !length(upper)) return(s)
    if (!is.numeric(lower) || !is.numeric(upper)) stop("observations must be numeric")
    n <- max(length(lower), length(upper))
    if (!all(lengths(list(lower, upper)) %in% c(1, n))) stop("lower and upper differ in length")
    lower <- rep_len(as.double(lower), n)
    upper <- rep_len(as.double(upper), n)
    invalid <- match(FALSE, suppressWarnings(@check_bounds(lower, upper)))
    if (!is.na(invalid)) {{
        ends <- unique(c(lower[invalid], upper[invalid]))
        stop("this family cannot produce the value ", paste(ends, collapse = " to "))
    }}
{update}
    origins <- suppressWarnings(@choose_origin(s, lower, upper))
    s$origin <- origins[which.max(suppressWarnings(@check_value(origins)))]
    a <- rep_len(suppressWarnings(@transform_value(lower, s$origin)), n)
    b <- rep_len(suppressWarnings(@transform_value(upper, s$origin)), n)
    informative <- is.finite(a) | is.finite(b)
    s$censored <- s$censored + sum(informative & lower != upper){limit}
    s$lower <- c(s$lower, pmin(a, b)[informative])
    s$upper <- c(s$upper, pmax(a, b)[informative])
    index <- order(@select_point(s$lower, s$upper))
    replace(s, c("size", "lower", "upper"), list(length(index), s$lower[index], s$upper[index]))
}}

{prefix}_update <- function(s, values) {prefix}_update_censored(s, values, values)"""

_LIMIT = """
    if (s$censored == 0 && s$size >= {0}_CAPACITY) return(s)"""

_ROW_FUNCTIONS = """\
# The columns of the arguments. Each is one row, or a matrix with a row for each observation.
@split_columns <- function(arguments, sizes) {{
    columns <- Map(function(value, size) {{
        if (size > 1 && is.null(dim(value))) value <- rbind(value)
        value <- as.matrix(value)
        if (!is.numeric(value) || ncol(value) != max(size, 1)) {{
            stop("expected ", max(size, 1), " numeric columns")
        }}
        lapply(seq_len(ncol(value)), function(k) as.double(value[, k]))
    }}, arguments, sizes)
    columns <- unlist(columns, recursive = FALSE)
    if (length(setdiff(lengths(columns), 1)) > 1) stop("the arguments differ in their row counts")
    lapply(columns, rep_len, if (min(lengths(columns))) max(lengths(columns)) else 0)
}}

@evaluate_rows <- function(evaluate, s, ...) {{
    columns <- @split_columns(list(...), {sizes})
    @evaluate_points(function(s, y) do.call(evaluate, c(list(s), columns)), s, columns[[1]])
}}

{prefix}_update <- function(s, {names}) {{
    columns <- @split_columns(list({names}), {sizes})
    for (k in seq_along(columns[[1]])) {{
        row <- lapply(columns, `[`, k)
        if (!suppressWarnings(do.call(@check_value, row))) {{
            stop("this family cannot produce the row ", toString(row))
        }}
        s[] <- suppressWarnings(do.call(@append_row, c(list(s), row)))
    }}
    s
}}"""


class RPrinter(BracePrinter):
    language, primitives = "R", PRIMITIVES
    syntax = {  # noqa: RUF012
        **{
            "assignment": "{} <- {}",
            "comparison": "@test({})",
            "conditional": "@select({}, {}, {})",
        },
        **{"and": " & ", "or": " | ", "attribute": "{}${}", "subscript": "{}[{} + 1]"},
        "while": "while (any({})) {{",
    }

    def print_definitions(self, other_code: str = "") -> list[str]:
        """`other_code` may call helpers too."""
        definitions = []
        for name in find_rules(self.functions):
            rule = QUADRATURE_RULES[name]
            items = format_items(repr(value) for row in rule for value in row)
            matrix = f"matrix(c(\n{items}\n), {len(rule)}, byrow = TRUE)"
            definitions.append(f"{self.qualify_name(name)} <- {matrix}")
        for name, values in self.tables.items():
            items = format_items(map(self.print_number, values))
            definitions.append(f"{self.qualify_name(name)} <- c(\n{items}\n)")
        definitions += map(self._print_function, self.functions.values())
        for name, code in reversed(_HELPERS.items()):  # each calls only earlier ones
            if f"{self.qualify_name(name)}(" in "".join([other_code, *definitions]):
                definitions.insert(0, f"@{name} <- {code}".replace("@", self.qualify_name("")))
        return definitions

    def print_loop(self, node: ast.For) -> list[str]:
        names = map(self.print_expression, getattr(node.target, "elts", [node.target]))
        columns, count = self._print_columns(node)
        lines = [f"{name} <- rep({c}, each = n_)" for name, c in zip(names, columns, strict=True)]
        for statement in node.body:
            match statement:
                case ast.AugAssign(ast.Name(name), _, value):
                    template = "{0} <- {0} + @sum_rows({1}, n_, {2})"
                case ast.Assign([ast.Name(name)], ast.Call(_, [_, value])) if f := match_reduction(
                    statement
                ):
                    template = f"{{0}} <- p{f}.int({{0}}, @{f}_rows({{1}}, n_, {{2}}))"
                case _:
                    lines += self.print_statement(statement)
                    continue
            lines.append(self.fill_template(template, name, self.print_expression(value), count))
        return lines

    def print_branch(self, test: str, body: list[ast.stmt]) -> list[str]:
        header, partition = (
            f"if (any(taken_ <- {test}))",
            f"{self.qualify_name('partition')}(taken_)",
        )
        if isinstance(body[0], ast.Return) and (value := body[0].value):
            return [
                f"{header} return(if (all(taken_)) {self.print_expression(value)} else {partition})"
            ]
        return [
            f"{header} {{",
            f"    if (!all(taken_)) return({partition})",
            *self.print_block(body),
            "}",
        ]

    def print_return(self, values: list[str] | str) -> list[str]:
        return [f"return({values if isinstance(values, str) else 'c(' + ', '.join(values) + ')'})"]

    def _print_columns(self, node: ast.For) -> tuple[list[str], str]:
        """The values of each loop variable, and their number."""
        match node.iter:
            case ast.Call(ast.Name("range"), limits):
                start, stop = map(self.print_expression, limits)
                return [f"({start}):({stop} - 1)"], f"{stop} - ({start})"
            case ast.Call(ast.Name("zip"), columns):
                return [*map(self.print_expression, columns)], "state$size"
        rule = QUADRATURE_RULES[name := ast.unparse(node.iter)]
        return [f"{self.qualify_name(name)}[, {k + 1}]" for k in range(len(rule[0]))], str(
            len(rule)
        )

    def _print_function(self, node: ast.FunctionDef) -> str:
        lines = [
            f"{self.qualify_name(node.name)} <- function({', '.join(get_parameters(node))}) {{"
        ]
        if loop := next((n for n in ast.walk(node) if isinstance(n, ast.For)), None):
            split = "    if (n_ > 1 && n_ * ({}) > 2e5) return(@partition(seq_len(n_) <= n_ / 2))"
            lines.append(self.fill_template("    n_ <- @count_elements()"))
            lines.append(self.fill_template(split, self._print_columns(loop)[1]))
        lines += self.print_block(node.body)
        value = lines.pop().strip().removeprefix("return(")[:-1]
        code = wrap_code([*lines, f"    {value}", "}"] if lines[1:] else [lines[0][:-1] + value])
        summary = ast.get_docstring(node)
        return f"# {summary.splitlines()[0]}\n{code}" if summary else code


def print_source(unit: ExportUnit) -> str:
    prefix, printer = unit.prefix, RPrinter(unit.prefix, unit.functions, unit.tables)
    items = [f"{name} = {printer.print_number(value)}" for name, value in unit.fields.items()]
    names, caller = ", ".join(unit.inputs or "y"), "rows" if unit.inputs else "points"
    if unit.inputs:
        sizes = f"c({', '.join(map(str, unit.inputs.values()))})"
        updates = _ROW_FUNCTIONS.format(prefix=prefix, names=names, sizes=sizes)
    else:
        update = _UPDATE_STATISTICS.format(count=len(unit.statistics))
        updates = _LINE_FUNCTIONS.format(
            prefix=prefix,
            update=update if unit.is_closed else "    s$m <- s$m + sum(lower == upper)",
            limit=_LIMIT.format(prefix.upper()) if unit.is_closed else "",
        )
        if unit.is_closed:
            comment = "# Up to this many values are kept, in case a censored one follows."
            updates = f"{comment}\n{prefix.upper()}_CAPACITY <- 10000\n\n{updates}"
        items.append(f"size = {len(unit.rows)}")
        for index, name in enumerate(("lower", "upper")):
            values = format_items((printer.print_number(row[index]) for row in unit.rows), 8)
            items.append(f"{name} = c(\n{values})" if unit.rows else f"{name} = numeric()")
    public = [
        f"{prefix}_init <- function() list(\n{',\n'.join(f'    {i}' for i in items)}\n)",
        updates,
    ]
    for entry in unit.entries:
        arguments = re.sub(r"\by\b", "p", names) if entry in ("ppf", "isf") else names
        call = f"@evaluate_{caller}(@evaluate_{entry}, s, {arguments})"
        public.append(f"{prefix}_{entry} <- function(s, {arguments}) {call}")
    code = "\n\n".join(public).replace("@", printer.qualify_name(""))
    heading = format_comment(f"{unit.heading}\n\n{_USAGE.format(prefix)}", "#")
    return "\n\n".join([heading, *printer.print_definitions(code), code]) + "\n"

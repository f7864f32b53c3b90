"""The C99 target. It needs libm alone, allocates nothing and keeps no global state."""

import ast
import re

from minimaxsym.codegen.library.primitives import QUADRATURE_RULES, UNARY_FUNCTIONS
from minimaxsym.codegen.program import (
    FUNCTION_PARAMETERS,
    find_callees,
    find_loaded_names,
    get_parameters,
)
from minimaxsym.codegen.targets.printer import BracePrinter, wrap_code
from minimaxsym.codegen.targets.unit import (
    LINE_WIDTH,
    ExportUnit,
    find_rules,
    format_comment,
    format_items,
    list_columns,
)

# libm's lgamma writes the global `signgam`, so the library's fallback is linked instead.
PRIMITIVES = {
    **{f: f + "({})" for f in (*UNARY_FUNCTIONS, "tgamma", "floor")},
    **{f: f + "({}, {})" for f in ("copysign", "pow")},
    **{f: "@" + f + "({}, {})" for f in ("min", "max")},
    "abs": "fabs({})",
    "int": "(long)({})",
    "isfinite": "(isfinite({}) != 0)",
    "inf": "INFINITY",
    "nan": "NAN",
}

_DEFAULT_CAPACITY = 1024
_SHORT_DECLARATION = re.compile(r"    double [^(?]{,70};")

_USAGE = """\
Start with {0}_init, and pass each observation to {0}_update. Results are NaN until the
data determine q*, and wherever they cannot be computed to 1e-8. An observation that
{0}_accepts rejects makes all later results NaN. Code lengths are in bits. Link with -lm,
and do not use -ffast-math."""

_CAPACITY_USAGE = """
{0}_update_censored takes bounds, which may be infinite. The state has room for
{1}_CAPACITY observations; with more, {2}results are NaN."""

_CAPACITY = """\
#ifndef {0}_CAPACITY
#define {0}_CAPACITY {1}
#endif
#if {0}_CAPACITY < {2}
#error "{0}_CAPACITY must be at least {2}"
#endif"""

_UPDATE_STATISTICS = """\
    if ({is_exact}) {{
        double next[{count}];
        {create}@append_row(s, {row}, next);
{store}
    }}"""

_UPDATE_CENSORED = """\
    double a, b;
    long row = s->size;
    if (!@check_bounds(lower, upper)) s->m = NAN;
    if (isnan(s->m)) return;
{update}
    s->origin = @choose_origin(s, lower, upper);
    a = @transform_value(lower, s->origin);
    b = @transform_value(upper, s->origin);
    if (!isfinite(a) && !isfinite(b)) return;
    s->censored += lower != upper;
    if (row == {capacity}) return;
    for (s->size++; row > 0; row--) {{
        if (@select_point(s->lower[row - 1], s->upper[row - 1]) <= @select_point(a, b)) break;
        s->lower[row] = s->lower[row - 1];
        s->upper[row] = s->upper[row - 1];
    }}
    s->lower[row] = a < b ? a : b;
    s->upper[row] = a < b ? b : a;"""


class CPrinter(BracePrinter):
    language, primitives = "C", PRIMITIVES
    syntax = {  # noqa: RUF012
        **{"assignment": "{} = {};", "comparison": "{}", "conditional": "{} ? {} : {}"},
        **{"and": " && ", "or": " || ", "attribute": "{}->{}", "subscript": "{}[{}]"},
        "while": "while ({}) {{",
    }

    def print_definitions(self) -> list[str]:
        definitions = []
        for name in find_rules(self.functions):
            rule = QUADRATURE_RULES[name]
            rows = format_items(f"{{{', '.join(map(repr, row))}}}" for row in rule)
            table = f"{self.qualify_name(name)}[][{len(rule[0])}]"
            definitions.append(f"static const double {table} = {{\n{rows}\n}};")
        for name, values in self.tables.items():
            items = format_items(map(self.print_number, values))
            definitions.append(
                f"static const double {self.qualify_name(name)}[] = {{\n{items}\n}};"
            )
        for name, operator in (("min", "<"), ("max", ">")):  # fmin and fmax do not propagate NaN
            if name in find_callees(self.functions.values()):
                definitions.append(
                    f"static double {self.qualify_name(name)}(double a, double b) "
                    f"{{ return a {operator} b || isnan(a) ? a : b; }}"
                )
        return [
            *definitions,
            *self._print_typedefs(),
            *map(self._print_function, self.functions.values()),
        ]

    def print_loop(self, node: ast.For) -> list[str]:
        names = [*map(self.print_expression, getattr(node.target, "elts", [node.target]))]
        match node.iter:
            case ast.Call(ast.Name("range"), [start, stop]):
                (name,), first, last = names, *map(self.print_expression, (start, stop))
                header = [f"for ({name} = {first}; {name} < {last}; {name}++) {{"]
                return [*header, *self.print_block(node.body), "}"]
            case ast.Call(ast.Name("zip"), columns):
                count, items = "state->size", [f"{self.print_expression(c)}[row]" for c in columns]
            case ast.Name(rule):
                count = str(len(QUADRATURE_RULES[rule]))
                items = [f"{self.qualify_name(rule)}[row][{k}]" for k in range(len(names))]
        loads = ", ".join(f"{name} = {item}" for name, item in zip(names, items, strict=True))
        header = [f"for (long row = 0; row < {count}; row++) {{", f"    {loads};"]
        return [*header, *self.print_block(node.body), "}"]

    def print_branch(self, test: str, body: list[ast.stmt]) -> list[str]:
        lines = self.print_block(body)
        return (
            [f"if ({test}) {lines[0].strip()}"]
            if len(lines) == 1
            else [f"if ({test}) {{", *lines, "}"]
        )

    def print_return(self, values: list[str] | str) -> list[str]:
        if isinstance(values, str):
            return [f"return {values};"]
        return [f"out[{k}] = {value};" for k, value in enumerate(values)]

    def _declare_parameter(self, name: str) -> str:
        if name in FUNCTION_PARAMETERS:
            return f"{self.qualify_name(name)} *{name}"
        return f"const {self.prefix}_state *state" if name == "state" else f"double {name}"

    def _print_typedefs(self) -> list[str]:
        """The type of each function parameter, from the arguments of a call to it."""
        nodes = (node for function in self.functions.values() for node in ast.walk(function))
        calls = {ast.unparse(node.func): node.args for node in nodes if isinstance(node, ast.Call)}
        lines = []
        for name in (name for name in FUNCTION_PARAMETERS if name in calls):
            is_state = (ast.unparse(argument) == "state" for argument in calls[name])
            types = (f"const {self.prefix}_state *" if flag else "double" for flag in is_state)
            lines.append(f"typedef double {self.qualify_name(name)}({', '.join(types)});")
        return [wrap_code(lines)] * bool(lines)

    def _print_function(self, node: ast.FunctionDef) -> str:
        parameters, loaded = get_parameters(node), find_loaded_names([node])
        names = (n for n in ast.walk(node) if isinstance(n, ast.Name))
        variables = {n.id for n in names if isinstance(n.ctx, ast.Store)} - set(parameters)
        result_type, signature = "double", ", ".join(map(self._declare_parameter, parameters))
        if isinstance(getattr(node.body[-1], "value", None), ast.Tuple):
            result_type, signature = "void", f"{signature}, double *out"
        # A variable that is first assigned outside any block is declared there.
        body: list[str] = []
        declared: set[str] = set()
        for statement in node.body:
            stored = {n.id for n in ast.walk(statement) if isinstance(n, ast.Name)} & variables
            lines, new = self.print_block([statement]), sorted(stored - declared)
            if new and isinstance(statement, ast.Assign):
                lines[0] = f"    double {lines[0].strip()}"
                if body and all(_SHORT_DECLARATION.fullmatch(line) for line in (body[-1], *lines)):
                    lines = [f"{body.pop()[:-1]},{lines[0].removeprefix('    double')}"]
            elif new:
                lines.insert(0, f"    double {', '.join(new)};")
            body, declared = body + lines, declared | stored
        unused = " ".join(f"(void){name};" for name in parameters if name not in loaded)
        header = f"static {result_type} {self.qualify_name(node.name)}({signature}) {{"
        code = _format_function(header, [*[f"    {unused}"] * bool(unused), *body])
        summary = ast.get_docstring(node)
        return f"// {summary.splitlines()[0]}\n{code}" if summary else code


def _format_function(header: str, body: list[str]) -> str:
    line = f"{header} {body[0].strip()} }}"
    return line if len(body) == 1 and len(line) <= LINE_WIDTH else wrap_code([header, *body, "}"])


def print_source(unit: ExportUnit) -> str:
    printer = CPrinter(unit.prefix, unit.functions, unit.tables)
    bodies = _print_public(unit, printer).items()
    public = (_format_function(f"{head} {{", body.split("\n")) for head, body in bodies)
    parts = [_print_heading(unit), "#include <math.h>", _print_state(unit)]
    return "\n\n".join([*parts, *printer.print_definitions(), "\n".join(public)]) + "\n"


def print_header(unit: ExportUnit) -> str:
    """Declarations for the functions of `print_source`, which is compiled on its own."""
    prefix, macro = unit.prefix, unit.prefix.upper()
    prototypes = (f"{head};" for head in _print_public(unit, CPrinter(prefix, unit.functions)))
    parts = [_print_heading(unit), f"#ifndef {macro}_EXPORT_H\n#define {macro}_EXPORT_H"]
    parts += ['#ifdef __cplusplus\nextern "C" {\n#endif', _print_state(unit), "\n".join(prototypes)]
    if not unit.inputs:
        parts.append(
            f"// If the source file has another {macro}_CAPACITY, all results are NaN.\n"
            f"#define {prefix}_init(s) {prefix}_init_checked(s, {macro}_CAPACITY)"
        )
    return "\n\n".join([*parts, "#ifdef __cplusplus\n}\n#endif", "#endif"]) + "\n"


def _print_heading(unit: ExportUnit) -> str:
    usage = _USAGE.format(unit.prefix)
    if not unit.inputs:
        condition = "if any is censored, " if unit.is_closed else ""
        usage += _CAPACITY_USAGE.format(unit.prefix, unit.prefix.upper(), condition)
    return format_comment(f"{unit.heading}\n\n{usage}", "//")


def _print_state(unit: ExportUnit) -> str:
    macro, lines = unit.prefix.upper(), [f"    double {', '.join(unit.fields)};"]
    if unit.inputs:
        return wrap_code(["typedef struct {", *lines, f"}} {unit.prefix}_state;"])
    lines += ["    long size;", f"    double lower[{macro}_CAPACITY], upper[{macro}_CAPACITY];"]
    row_count = len(unit.rows)
    capacity = _CAPACITY.format(macro, _DEFAULT_CAPACITY + row_count, max(row_count, 1))
    return f"{capacity}\n\n{wrap_code(['typedef struct {', *lines, f'}} {unit.prefix}_state;'])}"


def _print_public(unit: ExportUnit, printer: CPrinter) -> dict[str, str]:
    """The body of each public function, by its signature."""
    prefix, pointer = unit.prefix, f"{unit.prefix}_state *s"
    inputs = unit.inputs or {"y": 0}
    declarations = [
        f"const double *{name}" if size else f"double {name}" for name, size in inputs.items()
    ]
    scalars = list_columns(inputs, "{}[{}]")
    signature, row = ", ".join(declarations), ", ".join(scalars)
    store = " ".join(f"s->{field} = next[{k}];" for k, field in enumerate(unit.statistics))
    update = _UPDATE_STATISTICS.format(
        is_exact="!isnan(s->m)" if unit.inputs else "lower == upper",
        count=len(unit.statistics),
        row=row if unit.inputs else "lower",
        create="" if unit.inputs else "if (s->m == 0.0) @create_row(lower, next);\n        else ",
        store=f"        {store}",
    )
    bodies = {
        f"void {prefix}_init({pointer})": _print_initialization(unit, printer),
        f"int {prefix}_accepts({signature})": f"    return @check_value({row}) != 0.0;",
    }
    if unit.inputs:
        check = f"    if (!@check_value({row})) s->m = NAN;\n"
        bodies[f"void {prefix}_update({pointer}, {signature})"] = check + update
    else:
        capacity = f"{prefix.upper()}_CAPACITY"
        update = update if unit.is_closed else "    s->m += lower == upper;"
        bodies |= {
            f"void {prefix}_init_checked({pointer}, long capacity)": (
                f"    if (capacity == {capacity}) {prefix}_init(s);\n"
                "    else s->m = NAN, s->censored = NAN, s->origin = 0.0, s->size = 0;"
            ),
            f"void {prefix}_update_censored({pointer}, double lower, double upper)": (
                _UPDATE_CENSORED.format(update=update, capacity=capacity)
            ),
            f"void {prefix}_update({pointer}, double y)": f"    {prefix}_update_censored(s, y, y);",
        }
    for entry in unit.entries:
        head, call = f"double {prefix}_{entry}(const {pointer}, {signature})", f"(s, {row})"
        if entry in ("ppf", "isf"):
            head, call = head.replace("double y)", "double p)"), call.replace(" y)", " p)")
        bodies[head] = f"    return @evaluate_{entry}{call};"
    return {head: body.replace("@", printer.qualify_name("")) for head, body in bodies.items()}


def _print_initialization(unit: ExportUnit, printer: CPrinter) -> str:
    values = (f"s->{name} = {printer.print_number(value)}" for name, value in unit.fields.items())
    lines = [f"{format_items([*values, *[f's->size = {len(unit.rows)}'] * (not unit.inputs)])};"]
    if unit.rows:
        rows = (f"{{{', '.join(map(printer.print_number, row))}}}" for row in unit.rows)
        lines += [f"    static const double rows[][2] = {{\n{format_items(rows, 8)}\n    }};"]
        lines += [
            "    for (long k = 0; k < s->size; k++)",
            "        s->lower[k] = rows[k][0], s->upper[k] = rows[k][1];",
        ]
    return "\n".join(lines)

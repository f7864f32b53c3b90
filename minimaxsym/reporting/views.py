"""The views of a derivation: LaTeX, Markdown and plain text."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp

from minimaxsym.families.family import Family
from minimaxsym.families.groups import choose_unused_name
from minimaxsym.reporting import document
from minimaxsym.reporting.glossary import Glossary, build_notation_step
from minimaxsym.reporting.latex import PARAMETERS, to_latex
from minimaxsym.reporting.line_breaking import measure_width
from minimaxsym.reporting.text import WIDTH, format_equation, format_step, to_text, wrap_phrase
from minimaxsym.symbolic.marginal import MarginalLikelihood
from minimaxsym.symbolic.risk import build_risk_step
from minimaxsym.symbolic.steps import DENSITY, MARGINAL, RATIO, Label, Phrase, Step, join_formulas
from minimaxsym.symbols import y, z


def render_latex_steps(marginal: MarginalLikelihood) -> str:
    steps = _abbreviate_steps([build_notation_step(marginal.family), *marginal.steps], marginal)
    return document.format_latex_steps(steps, build_notation(marginal))


def render_sections(marginal: MarginalLikelihood, proof: Sequence[Step]) -> list[str]:
    """The derivation with its risk, and the proof as an appendix, for `build_document`."""
    family, notation, glossary = marginal.family, build_notation(marginal), Glossary()
    steps = [build_notation_step(family), *marginal.steps, build_risk_step(marginal)]
    subject = f"{family.name or 'a stated'} family"
    title = f"Predictive density: {', '.join([subject, *_describe_model(family)])}"
    parts = {title: _abbreviate_steps(steps, marginal), "Appendix: proof": proof}
    return [document.build_section(*part, notation, glossary) for part in parts.items() if part[1]]


def render_latex_statistics(marginal: MarginalLikelihood) -> str:
    notation = build_notation(marginal)
    sides = ((to_latex(k, notation), to_latex(v, notation)) for k, v in marginal.statistics.items())
    rows = (f"{left} &= {right}" for left, right in sides if left != right)
    return r"\begin{aligned} " + r" \\ ".join(rows) + r" \end{aligned}"


def render_latex_formula(marginal: MarginalLikelihood, formula: sp.Basic) -> str:
    """One formula for a display; in several lines if it is wider than a page."""
    return document.format_latex_equation(None, formula, build_notation(marginal))


def render_formula(marginal: MarginalLikelihood, name: str, formula: sp.Basic) -> str:
    """One formula for a terminal, with the statistics that it uses."""
    lines = [format_equation(Label(name.replace("_", " "), ""), formula, "")]
    if used := _find_used_statistics(marginal, formula):
        lines += ["where", *(format_equation(*pair) for pair in used.items())]
    return "\n".join(lines)


def build_notation(marginal: MarginalLikelihood) -> dict[str, str]:
    """The LaTeX of the marginal's symbols, and of its parameters as a label's argument."""
    parameters = (to_latex(p, marginal.notation) for p in marginal.family.group.parameters)
    return marginal.notation | {PARAMETERS: ", ".join(parameters)}


def render_headline(marginal: MarginalLikelihood) -> str:
    notation = build_notation(marginal)
    return r", \quad ".join(
        document.format_latex_equation(*pair, notation) for pair in marginal.headline
    )


def render_summary(marginal: MarginalLikelihood) -> str:
    """The result in plain text, for a terminal."""
    family = marginal.family
    subject = family.name or f"f(z) ∝ {to_text(family.density)}"
    facts = [*_describe_model(family), f"{marginal.form} form"]
    facts += [marginal.guarantee or "not the right Haar prior"]
    lines = [textwrap.fill(f"{subject}: {', '.join(facts)}", WIDTH)]
    for step in _build_summary_steps(marginal):
        lines += wrap_phrase(step.text)
        lines += [format_equation(*pair) for pair in step.equations]
    return "\n".join(lines)


def _describe_model(family: Family) -> list[str]:
    """The group, and any dependence or shrinkage prior."""
    facts = [f"{family.group.name} group"]
    if not family.is_independent:
        kinds = {"ar1": "AR(1)", "equicorrelation": "equicorrelated", None: "Markov"}
        facts.append(f"{kinds[family.correlation]} errors")
    if family.has_shrinkage_prior:
        facts.append(f"{'harmonic' if family.prior == 'harmonic' else 'Strawderman'} prior")
    return facts


def _abbreviate_steps(steps: Iterable[Step], marginal: MarginalLikelihood) -> list[Step]:
    return _name_constants([_abbreviate_ratio(step, marginal) for step in steps], marginal)


def _abbreviate_ratio(step: Step, marginal: MarginalLikelihood) -> Step:
    """State a ratio of integrals that is wider than a page as the ratio of marginals."""
    if [left for left, _ in step.equations] != [DENSITY] or marginal.form != "integral":
        return step
    latex = to_latex(step.equations[0][1], marginal.notation)
    if r"\int" not in latex or measure_width(latex) < 0.8 * document.PAGE_WIDTH:
        return step
    definition = ((MARGINAL, marginal.formula),) if step.kind == "result" else ()
    return replace(step, equations=((DENSITY, RATIO), *definition))


def _name_constants(steps: Iterable[Step], marginal: MarginalLikelihood) -> list[Step]:
    """Name an unevaluated normalizing constant, and each factor that has cases of its own."""
    family, result, symbols = marginal.family, [], {}
    names = [*map(str, family.constants), *map(str, family.group.parameters)]

    def is_named(node: sp.Basic) -> bool:
        has_cases = isinstance(node, sp.Piecewise) and isinstance(node.args[0].cond, sp.Eq)
        is_free = has_cases and not node.has(sp.Indexed, z, *family.group.parameters)
        return is_free or (isinstance(node, sp.Integral) and node == marginal.mass)

    for step in steps:
        sides = [s for pair in step.equations for s in pair if isinstance(s, sp.Basic)]
        nodes = (
            node for side in sides for part in side.args for node in sp.preorder_traversal(part)
        )
        definitions = []
        for node in dict.fromkeys(filter(is_named, nodes)):
            if node not in symbols:
                names.append(choose_unused_name("c", names))
                symbols[node] = (
                    sp.Function(names[-1])(y) if node.has(y) else sp.Symbol(names[-1], real=True)
                )
                definitions.append((symbols[node], node))
        equations = [
            tuple(side.xreplace(symbols) if isinstance(side, sp.Basic) else side for side in pair)
            for pair in step.equations
        ]
        result.append(replace(step, equations=(*equations, *definitions)))
    return result


def render_export_header(marginal: MarginalLikelihood, constants: dict[sp.Symbol, sp.Expr]) -> str:
    """The result and its assumptions, for the top of exported code."""
    (model,) = (step for step in marginal.steps if step.kind == "model")
    names = ", ".join(f"{constant} = {value}" for constant, value in constants.items())
    parts = ["Generated by minimaxsym.", render_summary(marginal), format_step(model)]
    parts += [textwrap.fill(f"Known constants: {names}.", WIDTH)] if names else []
    return "\n\n".join([*parts, textwrap.fill(f"Theory: {document.SOURCE}", WIDTH)])


def render_markdown(marginal: MarginalLikelihood) -> str:
    """The result in Markdown, for a notebook."""
    steps = _abbreviate_steps(_build_summary_steps(marginal), marginal)
    return document.format_markdown_steps(steps, build_notation(marginal))


def _find_used_statistics(
    marginal: MarginalLikelihood, formula: sp.Basic
) -> dict[sp.Expr, sp.Expr]:
    """The statistics that a formula needs, directly or through their definitions."""
    formulas, used = [formula], {}
    for symbol, definition in reversed(marginal.statistics.items()):
        pattern = symbol.func if symbol.is_Function else symbol
        if any(part.has(pattern) for part in formulas):
            used[symbol] = definition
            formulas.append(definition)
    return dict(reversed(used.items()))


def _build_summary_steps(marginal: MarginalLikelihood) -> list[Step]:
    subject = "The rule" if marginal.family.has_shrinkage_prior else "q*"
    name = Phrase(f"{subject} is ") + marginal.name + "." if marginal.name else Phrase()
    conditions = Phrase("It holds for ") + join_formulas(", ", *marginal.conditions)
    sides = [right for _, right in marginal.headline if isinstance(right, sp.Basic)]
    used = _find_used_statistics(marginal, sp.Tuple(*sides, *marginal.conditions))
    return [
        Step("result", name, marginal.headline),
        Step("conditions", conditions + (", where" if used else "."), tuple(used.items())),
    ]

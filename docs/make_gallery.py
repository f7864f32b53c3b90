"""Print the gallery: q* for each family in the catalogue. Run by `make gallery`."""

import minimaxsym as mm
from minimaxsym.families.catalogue import CATALOGUE


def build_gallery() -> str:
    parts = [
        "# Gallery",
        "Each family of the catalogue under its usual group. `make gallery` writes this page from "
        "the engine's results.",
    ]
    for name, entry in CATALOGUE.items():
        q = mm.derive(name)
        facts = [f"Base density `{entry.density.replace('**', '^')}`"]
        facts += [f"on `{entry.support}`"] if entry.support else []
        facts += [f"for `{entry.transform}`"] if entry.transform else []
        summary = f"{' '.join(facts)}; {entry.group} group; {q.form} form; {q.guarantee}."
        parts += [f"## {name}", summary, q._repr_markdown_()]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(build_gallery())

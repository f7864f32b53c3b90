"""Check every statement, and exit with 1 if one fails."""

import argparse
import sys
import textwrap
from collections import Counter
from importlib import import_module
from pathlib import Path

from derivations import SCRIPTS
from derivations.typesetting import typeset_results
from minimaxsym.checker.report import FAILED


def main() -> int:
    parser = argparse.ArgumentParser("python -m derivations", description=__doc__)
    parser.add_argument("--pdf", type=Path, help="also typeset the derivations in this file")
    pdf = parser.parse_args().pdf
    results = {}
    for script in (import_module(f"derivations.{name}") for name in SCRIPTS):
        print(script.__doc__)
        results[script] = list(script.generate_statements())
        for statement in results[script]:
            prefix = f"  {statement.status:<20}"
            print(
                textwrap.fill(statement.text, 80, initial_indent=prefix, subsequent_indent=" " * 22)
            )
    counts = Counter(
        statement.status for statements in results.values() for statement in statements
    )
    print("\n" + ", ".join(f"{count} {status}" for status, count in counts.items()))
    if pdf:
        pdf.parent.mkdir(parents=True, exist_ok=True)
        pdf.write_bytes(typeset_results(results))
        print(f"Wrote {pdf}.")
    return int(FAILED in counts)


sys.exit(main())

"""The `minimaxsym` program.

Each command is `command` in `minimaxsym/cli/<name>.py`. Those modules import NumPy, SymPy and the
rest of the package with `lazy import`, so that a command loads only what it uses.
"""

import atexit
import gc
import io
import sys
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from minimaxsym import __version__
from minimaxsym.cli.options import format_examples
from minimaxsym.cli.output import print_note
from minimaxsym.errors import MinimaxError

COMMANDS = (
    "families",
    "derive",
    "verify",
    "check",
    "risk",
    "export",
    "predict",
    "score",
    "density",
    "compare",
    "twice-universal",
    "regress",
    "select",
    "compress",
    "decompress",
)
EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130

_STARTUP_OBJECT_COUNT = 150_000  # what the imports of a cached `predict` allocate, with a margin


class _CommandTable(UserDict[str, Any]):
    """Imports a command's module when the command is looked up."""

    def __getitem__(self, name: str) -> click.Command:
        return import_module(f"minimaxsym.cli.{self.data[name]}").command


class CommandGroup(click.Group):
    """Lists the commands in their given order, and turns users' errors into messages."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the process's program. Collecting garbage among its imports frees nothing."""
        thresholds = gc.get_threshold()
        gc.set_threshold(_STARTUP_OBJECT_COUNT)
        gc.callbacks.append(lambda phase, info: gc.set_threshold(*thresholds))
        atexit.register(gc.freeze)  # the interpreter's last collection then has nothing to visit
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # The terminal's encoding may lack a formula's letters.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            raise  # Click exits silently on it.
        except KeyboardInterrupt:
            ctx.exit(EXIT_INTERRUPTED)
        except MinimaxError as error:
            print_note(f"Error: {error}")
            ctx.exit(EXIT_INVALID_INPUT)
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            print_note(f"Error: {prefix}{error.strerror or error}.")
            ctx.exit(EXIT_INVALID_INPUT)
        return result


@click.group(
    "minimaxsym",
    cls=CommandGroup,
    commands=_CommandTable({name: name.replace("-", "_") for name in COMMANDS}),
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=format_examples(
        "minimaxsym derive normal --latex",
        "minimaxsym predict normal examples/nile.csv --column flow",
    ),
)
@click.version_option(__version__, message="minimaxsym %(version)s")
def main() -> None:
    """Derive exact minimax predictive densities, and use them on data."""

"""Invoke the command line in process."""

from click.testing import CliRunner

from minimaxsym.cli.main import main


def run_command(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)

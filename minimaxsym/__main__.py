"""`python -m minimaxsym`."""

from minimaxsym.cli.main import main

main(prog_name="minimaxsym")

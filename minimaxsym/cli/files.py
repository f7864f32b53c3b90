"""The files that commands read and write. The path "-" is standard input or output."""

import io
import os
import shutil
import sys
from pathlib import Path

lazy from matplotlib.figure import Figure

from minimaxsym.errors import MinimaxError
lazy from minimaxsym.tabular import ReadOptions, Table, parse_table

FIGURE_FORMATS = ("png", "pdf", "svg")


def _describe_input(path: str | None) -> str:
    return "standard input" if path is None or path == "-" else path


def read_input(path: str | None) -> bytes:
    if path is None and sys.stdin.isatty():
        raise MinimaxError("Name a data file, or give - to type the numbers in.")
    try:
        return sys.stdin.buffer.read() if path is None or path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise MinimaxError(f"Cannot read {_describe_input(path)}: {error.strerror}.") from error


def read_input_table(path: str | None, options: ReadOptions) -> Table:
    return parse_table(read_input(path), options, _describe_input(path))


def check_output(path: Path | str | None, force: bool) -> None:
    """Fail early for a path that `write_file` would refuse."""
    if path is None or str(path) == "-":
        return
    target = Path(path)
    if target.is_dir():
        raise MinimaxError(f"{path} is a directory. Name a file.")
    if target.is_file() and not force:
        raise MinimaxError(f"{path} exists. Choose another name, or add --force to replace it.")
    if not target.parent.is_dir():
        raise MinimaxError(f"Cannot write {path}: there is no directory {target.parent}.")


def write_file(path: Path | str, content: bytes | str, force: bool = False) -> None:
    """Write bytes, or text as UTF-8, atomically. Overwrite only if `force`."""
    check_output(path, force)
    data = content.encode() if isinstance(content, str) else content
    try:
        if str(path) == "-":
            sys.stdout.flush()
            sys.stdout.buffer.write(data)
        elif Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)  # A pipe or a device must not be replaced.
        else:
            _replace_atomically(Path(os.path.realpath(path)), data, force)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MinimaxError(f"Cannot write {path}: {error.strerror}.") from error


def _replace_atomically(target: Path, data: bytes, force: bool) -> None:
    temporary = target.with_name(f".minimaxsym-{os.urandom(8).hex()}")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        # This fails if another process has created the file since the check.
        target.touch(exist_ok=force)
        shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def check_figure_path(path: Path | str | None, force: bool) -> None:
    """Fail early for a --plot path that `save_figure` would refuse."""
    if path is not None and _get_format(path) not in FIGURE_FORMATS:
        raise MinimaxError(f"Cannot draw in {path}. End its name with .png, .pdf or .svg.")
    check_output(path, force)


def save_figure(figure: Figure, path: Path | str, force: bool = False) -> None:
    """Write a Matplotlib figure in the format of the path's extension."""
    check_figure_path(path, force)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=_get_format(path), dpi=150, bbox_inches="tight")
    write_file(path, buffer.getvalue(), force)


def _get_format(path: Path | str) -> str:
    return Path(path).suffix[1:].lower()

"""The lowered values of each family specification, kept on disk between commands.

An entry is a pickle after the SHA-256 of its key and that pickle. It holds code, so it is loaded
only if no other user can write to it or to its directory. Any failure is a cache miss.
"""

import hashlib
import os
import pickle
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
lazy from platformdirs import user_cache_dir

lazy from minimaxsym.predictive.binding import LoweredValues

DIRECTORY_VARIABLE = "MINIMAXSYM_CACHE_DIR"
MAX_TOTAL_BYTES = 2**26  # a typical entry has 150 kB

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_LIBRARIES = ("sympy", "mpmath", "numpy", "scipy")
_DIGEST_SIZE = hashlib.sha256().digest_size


class CacheEntry:
    """`lowered` starts with what earlier commands saved for `specification`."""

    def __init__(self, specification: str) -> None:
        self.lowered: LoweredValues = {}
        self._key = ""
        with suppress(Exception), _open_directory() as directory:
            description = ascii((specification, _describe_installation()))
            self._key = hashlib.sha256(description.encode()).hexdigest()
            self.lowered = self._read_values(directory)
        self._saved_count = len(self.lowered)

    def save_values(self) -> None:
        """Replace the file atomically, if values have been added."""
        if not self._key or len(self.lowered) == self._saved_count:
            return
        with suppress(Exception), _open_directory() as directory:
            payload = pickle.dumps(self.lowered)
            if len(content := self._compute_digest(payload) + payload) > MAX_TOTAL_BYTES:
                return
            _remove_oldest_files(directory, MAX_TOTAL_BYTES - len(content))
            temporary = f"{self._key}.{os.urandom(8).hex()}"
            with open(temporary, "xb", opener=partial(_open_file, directory)) as file:
                file.write(content)
            os.replace(temporary, self._key, src_dir_fd=directory, dst_dir_fd=directory)

    def _read_values(self, directory: int) -> LoweredValues:
        with open(self._key, "rb", opener=partial(_open_file, directory)) as file:
            _require_private(file.fileno())
            digest, payload = file.read(_DIGEST_SIZE), file.read(MAX_TOTAL_BYTES)
        return pickle.loads(payload) if digest == self._compute_digest(payload) else {}

    def _compute_digest(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._key.encode() + payload).digest()


@contextmanager
def _open_directory() -> Iterator[int]:
    """The descriptor of this user's subdirectory. It raises where there are no POSIX owners."""
    root = os.environ.get(DIRECTORY_VARIABLE)
    if root == "":
        raise PermissionError(f"{DIRECTORY_VARIABLE} is empty, which disables the cache")
    path = Path(root or user_cache_dir("minimaxsym"), f"lowered-{os.geteuid()}")
    path.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        _require_private(descriptor)
        yield descriptor
    finally:
        os.close(descriptor)


def _open_file(directory: int, name: str, flags: int) -> int:
    """Without following a link, or waiting for a pipe's writer."""
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=directory)


def _require_private(descriptor: int) -> None:
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError("another user can write to the cache")


def _remove_oldest_files(directory: int, byte_limit: int) -> None:
    """Keep the newest that fit. The temporary file of an interrupted command expires likewise."""
    with os.scandir(directory) as files:
        statuses = {file.name: file.stat(follow_symlinks=False) for file in files}
    for name in sorted(statuses, key=lambda name: -statuses[name].st_mtime_ns):
        if (byte_limit := byte_limit - statuses[name].st_size) < 0:
            with suppress(OSError):
                os.unlink(name, dir_fd=directory)


def _describe_installation() -> tuple[object, ...]:
    """All that lowered values depend on. Editing or reinstalling a file changes its times."""
    paths = [*_list_sources(str(_PACKAGE_DIRECTORY))]
    paths += [spec.origin for name in _LIBRARIES if (spec := find_spec(name)) and spec.origin]
    statuses = zip(paths, map(os.stat, paths), strict=True)
    files = sorted((path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in statuses)
    # NumPy's vector instructions affect the last bits of the tables.
    return sys.version, np.__version__, np.show_config("dicts").get("SIMD Extensions"), files


def _list_sources(directory: str) -> Iterator[str]:
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if name != "__pycache__"]
        yield from (f"{parent}/{name}" for name in names if name.endswith(".py"))

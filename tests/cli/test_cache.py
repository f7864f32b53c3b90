"""The disk cache saves the derivation, and never changes a result."""

import os
import pickle
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from struct import pack

import pytest
from commands import run_command

from minimaxsym.cli import cache
from minimaxsym.cli.cache import DIRECTORY_VARIABLE, CacheEntry
from minimaxsym.cli.family import FamilyArguments

FILES = {
    "PLAIN": "y\n12.5\n15\n17.25\n21\n30\n14\n",
    "OTHER": "y\n0.002\n0.5\n3e4\n7\n",
    "CENSORED": "y\n12.5\n>15\n17.25\n21\n>30\n14\n",
    "LEFT": "y\n12.5\n<15\n17.25\n21\n30\n14\n",
    "SITES": "site,y\n" + "".join(f"{'ab'[k % 2]},{1 + k * k}\n" for k in range(10)),
}
COMMANDS = [
    "predict normal PLAIN",
    "predict normal SITES -c y --by site",
    "predict lognormal PLAIN --parameters --quantile 0.9 --reliability 20",
    "predict lognormal LEFT --future 3 --at-least 2 --side upper",
    "predict exponential PLAIN --mean",
    "predict exponential CENSORED",
    "predict two-parameter-exponential CENSORED",
    "predict uniform PLAIN",
    "predict gamma PLAIN --set k=5/2",
    "predict gamma PLAIN --set k=3",
    "predict gumbel PLAIN --return-period 100",
    "predict weibull CENSORED --parameters",
    "predict logistic PLAIN",
    "predict laplace PLAIN",
    "predict --density 'z^a*exp(-z^2)' --support 'z > 0' --group scale --set a=1/3 PLAIN",
    "predict gev PLAIN --return-period 50",
    "predict gpd PLAIN",
    "score normal PLAIN",
    "score gumbel PLAIN",
]
REPEAT_SCRIPT = """
import pickle, sys
from click.testing import CliRunner
from minimaxsym.cli.main import main
for arguments, expected in pickle.load(sys.stdin.buffer):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.output == expected, arguments
    assert not {"sympy", "scipy.stats", "pandas"} & sys.modules.keys(), arguments
"""


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """Where the entries are."""
    monkeypatch.setenv(DIRECTORY_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path / "cache" / f"lowered-{os.geteuid()}"


@pytest.fixture
def derived_labels(monkeypatch):
    """The family of each derivation that a command has made."""
    labels, derive = [], FamilyArguments.derive
    monkeypatch.setattr(FamilyArguments, "derive", lambda f: labels.append(f.label) or derive(f))
    return labels


def run_json(command):
    result = run_command(*shlex.split(command), "--json")
    assert result.exit_code == 0, result.output
    return result.output


def run_uncached(command):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(DIRECTORY_VARIABLE, "")
        return run_json(command)


def save_entry(specification, value):
    entry = CacheEntry(specification)
    entry.lowered["value"] = value
    entry.save_values()


def test_a_new_process_repeats_each_result_without_sympy(directory, pytestconfig):
    cases = [([*shlex.split(command), "--json"], run_json(command)) for command in COMMANDS]
    environment = os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}
    command = [sys.executable, "-c", REPEAT_SCRIPT]
    subprocess.run(command, input=pickle.dumps(cases), env=environment, check=True)


def test_an_entry_serves_other_data_and_grows_when_a_command_needs_more(directory, derived_labels):
    commands = ["predict exponential OTHER", "predict exponential OTHER --parameters"]
    expected = [*map(run_uncached, commands)]
    run_json("predict exponential PLAIN")
    derived_labels.clear()
    assert (run_json(commands[0]), derived_labels) == (expected[0], [])
    for _ in range(2):
        assert (run_json(commands[1]), derived_labels) == (expected[1], ["exponential"])


@pytest.mark.parametrize("family", ["normal", "gumbel"])
def test_an_entry_holds_no_data(directory, family):
    (directory.parent.parent / "SECRET").write_text("y\n1234.5678\n2000\n3000\n")
    run_json(f"predict {family} SECRET")
    (path,) = directory.iterdir()
    encodings = b"1234.5678", *(pack(order + "d", 1234.5678) for order in "<>")
    assert not any(encoding in path.read_bytes() for encoding in encodings)


@pytest.mark.parametrize("values", ["1\n-2\n", "0\n0\n0\n"])
def test_errors_are_the_same_with_the_cache(directory, values):
    results = [run_command("predict", "rayleigh", "-", stdin="y\n" + values) for _ in range(2)]
    assert len({(result.exit_code, result.output) for result in results}) == 1


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def replace_with_link(path):
    path.symlink_to(path.rename(path.parent.parent / "moved"))


def replace_with_other_entry(path):
    save_entry("another specification", 1)
    next(other for other in path.parent.iterdir() if other != path).replace(path)


def replace_directory_with_file(path):
    path.parent.rename(path.parent.with_name("moved"))
    path.parent.touch()


DAMAGES = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "extended": lambda path: path.write_bytes(path.read_bytes() + b"."),
    "one bit": flip_bit,
    "another entry": replace_with_other_entry,
    "link": replace_with_link,
    "pipe": lambda path: (path.unlink(), os.mkfifo(path, 0o600)),
    "directory": lambda path: (path.unlink(), path.mkdir()),
    "file for the directory": replace_directory_with_file,
    "linked directory": lambda path: replace_with_link(path.parent),
    "group-writable": lambda path: path.chmod(0o660),
    "world-writable": lambda path: path.chmod(0o602),
    "shared directory": lambda path: path.parent.chmod(0o1777),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_bad_entry_is_not_loaded(directory, derived_labels, damage):
    expected = run_json("predict gumbel PLAIN")
    DAMAGES[damage](*directory.iterdir())
    assert run_json("predict gumbel PLAIN") == expected
    assert len(derived_labels) == 2


def test_a_damaged_entry_is_replaced(directory):
    save_entry("family", 1)
    flip_bit(*directory.iterdir())
    save_entry("family", 2)
    assert CacheEntry("family").lowered == {"value": 2}


def test_another_users_entry_is_not_loaded(directory, monkeypatch):
    save_entry("family", 1)
    other_user = os.geteuid() + 1
    directory.rename(directory.with_name(f"lowered-{other_user}"))
    monkeypatch.setattr(os, "geteuid", lambda: other_user)
    assert CacheEntry("family").lowered == {}


def test_a_read_only_cache_is_read_and_left_unchanged(directory, derived_labels, monkeypatch):
    def open_read_only(path, flags, *arguments, **keywords):  # modes do not restrict root
        if flags & os.O_CREAT:
            raise OSError(30, "Read-only file system")
        return open_file(path, flags, *arguments, **keywords)

    commands = ["predict gumbel PLAIN", "predict gumbel PLAIN --parameters"]
    expected, open_file = [run_json(commands[0]), run_uncached(commands[1])], os.open
    contents = [path.read_bytes() for path in directory.iterdir()]
    monkeypatch.setattr(os, "open", open_read_only)
    derived_labels.clear()
    assert ([*map(run_json, commands)], derived_labels) == (expected, ["gumbel"])
    assert [path.read_bytes() for path in directory.iterdir()] == contents


@pytest.mark.parametrize("change", ["source", "library", "python", "numpy"])
def test_a_stale_entry_is_not_loaded(directory, tmp_path, monkeypatch, change):
    paths = {"source": tmp_path / "package/nested/module.py", "library": tmp_path / "library.py"}
    paths["source"].parent.mkdir(parents=True)
    for path in paths.values():
        path.write_text("value = 1")
        os.utime(path, (0, 0))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(cache, "_PACKAGE_DIRECTORY", tmp_path / "package")
    monkeypatch.setattr(cache, "_LIBRARIES", ("library",))
    save_entry("family", 1)
    assert CacheEntry("family").lowered
    if change in paths:
        paths[change].write_text("value = 2")
    else:
        monkeypatch.setattr("sys.version" if change == "python" else "numpy.__version__", "0")
    assert not CacheEntry("family").lowered


def test_concurrent_writers_leave_a_whole_entry(directory):
    def write_and_read(index):
        entry = CacheEntry("family")
        entry.lowered |= {"value": bytes([index]) * 10**5, index: None}
        entry.save_values()
        return CacheEntry("family").lowered["value"]

    save_entry("family", bytes(10**5))
    with ThreadPoolExecutor(4) as pool:
        assert all(v == v[:1] * 10**5 for v in pool.map(write_and_read, range(12)))
    assert len([*directory.iterdir()]) == 1


def test_the_oldest_entries_make_room(directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_TOTAL_BYTES", 3500)
    for index in range(5):
        save_entry(str(index), bytes(1000))
        newest = max(directory.iterdir(), key=lambda path: path.stat().st_mtime)
        os.utime(newest, (index, index))
    save_entry("too large", bytes(4000))
    assert [bool(CacheEntry(str(k)).lowered) for k in range(5)] == [False] * 2 + [True] * 3
    assert len([*directory.iterdir()]) == 3


@pytest.mark.parametrize("is_disabled", [False, True])
def test_the_default_directory_is_private_and_optional(tmp_path, monkeypatch, is_disabled):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv(DIRECTORY_VARIABLE, "")
    if not is_disabled:
        monkeypatch.delenv(DIRECTORY_VARIABLE)
    save_entry("family", 1)
    modes = [path.stat().st_mode & 0o777 for path in tmp_path.rglob("*") if path.is_file()]
    assert modes == ([] if is_disabled else [0o600])

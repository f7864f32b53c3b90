"""Truncated or altered files get a clear error: no wrong values, no hang and no huge allocation."""

import subprocess
import sys
import tracemalloc
from compression import zstd
from pathlib import Path

import numpy as np
import pytest
from coding_fuzz import append_checksum
from coding_samples import build_samples

import minimaxsym as mm
from minimaxsym.coding.model import compile_kernel
from minimaxsym.coding.streams import GENERAL, ZSTD_MAGIC, read_stream
from minimaxsym.coding.varint import ByteReader, encode_unsigned


@pytest.mark.parametrize("name", ["empty", "specials", "periodic"])
def test_every_truncation_and_every_flipped_bit_is_refused(name):
    blob = mm.compress(build_samples()[name], name=name)
    truncations = [blob[:length] for length in range(len(blob))]
    bits = int.from_bytes(blob)
    flips = [(bits ^ 1 << bit).to_bytes(len(blob)) for bit in range(8 * len(blob))]
    for corrupt in [*truncations, *flips, blob + b"\0", blob + blob]:
        with pytest.raises(mm.MinimaxError, match=r"altered|magic number"):
            mm.decompress(corrupt)


def test_a_later_version_is_named():
    blob = mm.compress([1, 2, 3])
    with pytest.raises(mm.MinimaxError, match=r"version 2.*Upgrade"):
        mm.decompress(blob[:3] + b"\2" + blob[4:])


def test_a_file_name_is_not_data():
    with pytest.raises(mm.MinimaxError, match="read_bytes"):
        mm.decompress("flow.mxs")


def test_a_small_file_cannot_claim_many_values():
    blob = mm.compress(np.zeros(5))
    with pytest.raises(mm.MinimaxError, match="out of range"):
        mm.decompress(append_checksum(blob[:5] + encode_unsigned(10**7) + blob[6:-4]))


def read_frame(frame, count):
    """Decode a Zstandard frame as a stream of `count` one-byte integers."""
    frame = frame.removeprefix(ZSTD_MAGIC)
    fields = bytes([GENERAL, 1, 0, 1]) + encode_unsigned(len(frame))
    return read_stream(ByteReader(fields + frame), count)


def test_an_oversized_frame_is_refused_without_being_expanded():
    frame = zstd.compress(bytes(1 << 25))
    tracemalloc.start()
    try:
        with pytest.raises(mm.MinimaxError, match="wrong length"):
            read_frame(frame, 100)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_the_window_of_a_frame_is_bounded():
    def build_frame(window_log):
        compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: window_log})
        return compressor.compress(b"abc", compressor.FLUSH_BLOCK) + compressor.flush()

    assert read_frame(build_frame(24), 3).tolist() == list(b"abc")
    with pytest.raises(mm.MinimaxError, match="cannot be read"):
        read_frame(build_frame(25), 3)


@pytest.mark.skipif(sys.platform != "linux", reason="the resource limits need Linux")
def test_fuzzing_past_the_file_checksum_under_resource_limits():
    mm.compress(build_samples()["long"])  # fills Numba's cache for the child
    assert compile_kernel().signatures
    script = Path(__file__).parents[1] / "coding_fuzz.py"
    run = subprocess.run(
        [sys.executable, script, "4000"], capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > 3000

"""Decode N corrupt files under limits on time and memory, and print how many were refused.

Each gets a valid file checksum, so that the corruption reaches the decoder.
"""

import random
import signal
import sys
import warnings
import zlib
from pathlib import Path
lazy import resource

import minimaxsym as mm
from minimaxsym.coding.model import interpreter_budget

FILES = sorted((Path(__file__).parent / "coding" / "version-1").glob("*.mxs"))
SECONDS_PER_FILE, MEMORY_MARGIN = 5, 1 << 29


def append_checksum(body):
    return bytes(body) + zlib.crc32(body).to_bytes(4, "little")


def mutate_file(blob, rng):
    body = bytearray(blob[:-4])
    for _ in range(rng.randint(1, 3)):
        offset = rng.randint(4, rng.choice([min(32, len(body)), len(body)]))
        replacement = rng.choice(
            [rng.randbytes(1), bytes([rng.randrange(8)]), b"\xff" * rng.randrange(12)]
        )
        body[offset : offset + rng.choice([0, 1, 1, 1, 5, len(body)])] = replacement
    return append_checksum(body)


def count_rejections(count):
    blobs = [path.read_bytes() for path in FILES]
    interpreter_budget.remaining_steps = 0
    expected = [mm.decompress(blob).tobytes() for blob in blobs]
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MEMORY_MARGIN,) * 2)
    warnings.simplefilter("error")
    rng, rejected_count = random.Random(0), 0
    for trial in range(count):
        signal.setitimer(signal.ITIMER_PROF, SECONDS_PER_FILE)  # ends even compiled code
        # The interpreter checks every index, which compiled code does not.
        interpreter_budget.remaining_steps = 1e5 if trial % 10 == 0 else 0
        index = rng.randrange(len(blobs))
        try:
            assert mm.decompress(mutate_file(blobs[index], rng)).tobytes() == expected[index]
        except mm.MinimaxError:
            rejected_count += 1
    return rejected_count


if __name__ == "__main__":
    print(count_rejections(int(sys.argv[1])))

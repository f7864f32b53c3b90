"""Size and speed of the coder, against pcodec, zstd -19 and xz."""

import lzma
from collections.abc import Callable, Iterator
from compression import zstd
from functools import partial
from statistics import geometric_mean

import numpy as np
from pcodec import ChunkConfig, standalone
from scipy.signal import lfilter

from benchmarks.coding_series import load_real_series
from benchmarks.timing import format_duration, measure_cpu_time, print_table
from minimaxsym.coding import compress, compress_with_report, decompress

COUNT = 1_000_000


def compress_pcodec(values: np.ndarray) -> bytes:
    return standalone.simple_compress(values.copy(), ChunkConfig())


def measure_sizes() -> Iterator[list[object]]:
    pcodec_ratios, general_ratios = [], []
    for name, values in load_real_series():
        blob, report = compress_with_report(values)
        raw = values.tobytes()
        assert decompress(blob).tobytes() == raw
        peer = len(compress_pcodec(values))
        general = min(len(zstd.compress(raw, 19)), len(lzma.compress(raw)))
        pcodec_ratios.append(len(blob) / peer)
        general_ratios.append(len(blob) / general)
        model = report.model if report.order is None else f"{report.model} AR({report.order})"
        ratios = f"{pcodec_ratios[-1]:.2f}", f"{general_ratios[-1]:.2f}"
        yield [name, len(values), model, len(blob), peer, ratios[0], general, ratios[1]]
    mean, worst = f"{geometric_mean(pcodec_ratios):.2f}", f"{max(general_ratios):.2f}"
    yield ["geometric mean; worst", "", "", "", "", mean, "", worst]
    yield ["target", "", "", "", "", "≤ 0.88", "", "≤ 1.05, plus 24 bytes"]


def generate_long_series() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    noise = rng.normal(size=COUNT)
    smooth = lfilter([10], [1, -1.2, 0.5], noise)
    day = np.sin(2 * np.pi * np.arange(COUNT) / 24) ** 3
    return {
        "AR(2), two decimals": smooth.round(2),
        "the same, 5% missing": np.where(rng.random(COUNT) < 0.05, np.nan, smooth.round(2)),
        "hourly cycle, one decimal": (10 * day + noise / 5).round(1),
        "heavy-tailed walk, integers": np.cumsum(100 * rng.standard_t(2, COUNT)).astype(np.int64),
        "rainfall, 70% zeros": np.where(noise < 0.52, 0, rng.exponential(5, COUNT).round(1)),
        "floats at full precision": noise,
    }


def measure_long_speeds() -> Iterator[list[object]]:
    for name, values in generate_long_series().items():
        for operation, ours, peer, target in (
            ("encode", partial(compress, values), partial(compress_pcodec, values), 1),
            (
                "decode",
                partial(decompress, compress(values)),
                partial(standalone.simple_decompress, compress_pcodec(values)),
                3,
            ),
        ):
            rate, peer_rate = (
                COUNT / 1e6 / measure_cpu_time(task, repeats=3) for task in (ours, peer)
            )
            cells = f"{rate:.1f}", f"{peer_rate:.0f}", f"{peer_rate / rate:.0f}×"
            yield [name, operation, *cells, f"≥ {target}"]


def measure_short_speeds() -> Iterator[list[object]]:
    series = [values for _, values in load_real_series()]
    for operation, ours, peer in (
        ("encode", (compress, series), (compress_pcodec, series)),
        (
            "decode",
            (decompress, list(map(compress, series))),
            (standalone.simple_decompress, list(map(compress_pcodec, series))),
        ),
    ):
        seconds, peer_seconds = (
            measure_cpu_time(partial(run_all, *task), repeats=3) for task in (ours, peer)
        )
        yield [
            operation,
            format_duration(seconds),
            format_duration(peer_seconds),
            f"{seconds / peer_seconds:.0f}×",
        ]


def run_all[T](function: Callable[[T], object], inputs: list[T]) -> None:
    for item in inputs:
        function(item)


if __name__ == "__main__":
    print_table(
        "Compressed size, in bytes",
        ["Series", "Values", "Model", "Ours", "pcodec", "Ratio", "Better of zstd -19, xz", "Ratio"],
        measure_sizes(),
    )
    print_table(
        "Coding speed at 1,000,000 values, in millions a second, model search included",
        ["Series", "Work", "Ours", "pcodec", "pcodec's lead", "Target"],
        measure_long_speeds(),
    )
    print_table(
        "Coding time for all the real series",
        ["Work", "Ours", "pcodec", "pcodec's lead"],
        measure_short_speeds(),
    )

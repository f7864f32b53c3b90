"""One stream of int64: a constant, or steps from an origin under a model or through Zstandard."""

from compression import zstd
from dataclasses import dataclass
from functools import partial

import numpy as np

from minimaxsym.coding import search
from minimaxsym.coding.kernel import BOUND, FLAG_ZEROS
from minimaxsym.coding.model import (
    MAX_DEGREES,
    MAX_MEMORY,
    MAX_ORDER,
    SeriesModel,
    decode_integers,
    encode_integers,
)
from minimaxsym.coding.varint import (
    ByteReader,
    build_corruption_error,
    encode_signed,
    encode_unsigned,
)
from minimaxsym.numerics.arrays import Array

CONSTANT, GENERAL, PLAIN, ADAPTIVE = range(4)  # ADAPTIVE is followed by one kind for each flag
WINDOW_LOG = 24
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
BY_PLANES = 16  # added to the width where all first bytes come before all second bytes, and so on


@dataclass(frozen=True)
class EncodedStream:
    """The bytes of a stream, and the metadata for its report."""

    data: bytes
    kind: str
    step: int = 1
    model: SeriesModel | None = None
    steps: Array | None = None  # the integers that the model coded
    code_bytes: int = 0  # the size of the model's header and its range code


def write_stream(values: Array, kind: str = "auto", order: int | None = None) -> EncodedStream:
    if not len(values):
        return EncodedStream(b"", "constant")
    low = int(values.min())
    if low == values.max():
        return EncodedStream(bytes([CONSTANT]) + encode_signed(low), "constant")
    steps = (values - low).view(np.uint64)  # may overflow, but is correct as an unsigned number
    step = 1 if np.gcd.reduce(steps[:100]) == 1 else int(np.gcd.reduce(steps))
    steps //= np.uint64(step)
    steps = steps.astype(np.min_scalar_type(steps.max()).newbyteorder("<"))
    sample = np.concatenate(search.sample_segments(steps))
    frame_sizes = {
        planes: len(_compress_frame(sample, planes, True)) for planes in (False, steps.itemsize > 1)
    }
    write_general = partial(_write_general, steps, low, step)
    planes = min(frame_sizes, key=frame_sizes.__getitem__)
    if kind == "general" or int(steps.max()) >= BOUND:
        return write_general(planes, thorough=True)

    origin_index = search.choose_origin_index(values)
    centred = steps.astype(np.int64) - int(steps[origin_index])
    models, sample_bytes = search.search_models(centred, kind, order)
    if kind == "auto" and frame_sizes[planes] < sample_bytes:
        return write_general(planes, thorough=True)
    streams = [_write_modelled(centred, int(values[origin_index]), step, model) for model in models]
    if kind == "auto":  # a quick pass finds repeats that lie too far apart for the sample to show
        streams.append(write_general(planes=False, thorough=False))
    return min(streams, key=_compute_penalised_size)


def _compute_penalised_size(stream: EncodedStream) -> float:
    return len(stream.data) / (search.PLAIN_MARGIN if stream.kind == "plain" else 1)


def _write_modelled(steps: Array, origin: int, step: int, model: SeriesModel) -> EncodedStream:
    if model.degrees:
        header = bytes([ADAPTIVE + model.flag, model.order, model.degrees - 1, model.memory])
    else:
        header = bytes([PLAIN, model.order])
    code = encode_integers(steps, model)
    data = header + encode_signed(origin) + encode_unsigned(step) + code
    return EncodedStream(data, model.name, step, model, steps, len(header) + len(code))


def _write_general(
    steps: Array, origin: int, step: int, planes: bool, thorough: bool
) -> EncodedStream:
    frame = _compress_frame(steps, planes, thorough)
    fields = bytes([GENERAL, steps.itemsize + BY_PLANES * planes])
    fields += encode_signed(origin) + encode_unsigned(step)
    return EncodedStream(fields + encode_unsigned(len(frame)) + frame, "general", step)


def _compress_frame(steps: Array, planes: bool, thorough: bool) -> bytes:
    """Return a Zstandard frame without its magic number."""
    is_short = steps.nbytes <= 1 << 18
    parameter = zstd.CompressionParameter
    compressor = zstd.ZstdCompressor(
        options={
            parameter.compression_level: (19 if is_short else 9) if thorough else 1,
            parameter.window_log: min(max(steps.nbytes.bit_length(), 10), WINDOW_LOG),
            parameter.enable_long_distance_matching: not is_short,
            parameter.content_size_flag: False,
        }
    )
    compressor.set_pledged_input_size(steps.nbytes)  # tunes the level's parameters to the size
    *leading, last = steps.view(np.uint8).reshape(len(steps), -1).T if planes else [steps]
    # Each byte plane ends a block, and so gets its own entropy tables.
    blocks = [compressor.compress(plane.tobytes(), compressor.FLUSH_BLOCK) for plane in leading]
    blocks.append(compressor.compress(last.tobytes(), compressor.FLUSH_FRAME))
    return b"".join(blocks).removeprefix(ZSTD_MAGIC)


def read_stream(reader: ByteReader, count: int) -> Array:
    if not count:
        return np.empty(0, np.int64)
    kind = reader.read_unsigned(ADAPTIVE + FLAG_ZEROS)
    if kind == CONSTANT:
        return np.full(count, reader.read_signed(), np.int64)
    if kind == GENERAL:
        packing, origin, step = reader.read_unsigned(), reader.read_signed(), reader.read_unsigned()
        steps = _decompress_frame(reader.read_bytes(reader.read_unsigned()), count, packing)
    else:
        model = SeriesModel(reader.read_unsigned(MAX_ORDER))
        if kind >= ADAPTIVE:
            degrees = reader.read_unsigned(MAX_DEGREES - 1) + 1
            memory = reader.read_unsigned(MAX_MEMORY)
            model = SeriesModel(model.order, degrees, memory, kind - ADAPTIVE)
        origin, step = reader.read_signed(), reader.read_unsigned()
        steps, byte_count = decode_integers(reader.remaining, count, model)
        reader.read_bytes(byte_count)
    steps *= np.uint64(step).view(np.int64)
    steps += origin
    return steps


def _decompress_frame(frame: bytes, count: int, packing: int) -> Array:
    planes, width = divmod(packing, BY_PLANES)
    if planes > 1 or width not in (1, 2, 4, 8):
        raise build_corruption_error("the width of the integers is unknown")
    decompressor = zstd.ZstdDecompressor(
        options={zstd.DecompressionParameter.window_log_max: WINDOW_LOG}
    )
    try:
        # `max_length` bounds the output, whatever size the frame declares or expands to.
        raw = decompressor.decompress(ZSTD_MAGIC + frame, max_length=count * width + 1)
    except zstd.ZstdError as error:
        raise build_corruption_error("a Zstandard frame cannot be read") from error
    if len(raw) != count * width:
        raise build_corruption_error("a Zstandard frame has the wrong length")
    if planes:
        raw = np.frombuffer(raw, np.uint8).reshape(width, count).T.tobytes()
    return np.frombuffer(raw, f"<u{width}").astype(np.int64)

"""Lossless compression of one numeric series by its minimax predictive density."""

from minimaxsym.coding.codec import (
    MODELS,
    compress,
    compress_with_report,
    decompress,
    decompress_with_name,
)
from minimaxsym.coding.report import CompressionReport

__all__ = [
    "MODELS",
    "CompressionReport",
    "compress",
    "compress_with_report",
    "decompress",
    "decompress_with_name",
]

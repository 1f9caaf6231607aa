"""A byte stream as UTF-8 blocks of whole lines."""

import io
import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

MAX_LINE_BYTES = 1 << 20


class _TranscodingStream(io.RawIOBase):
    """Text in any encoding and with any line terminators, as UTF-8 with line feeds."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(len(buffer) // 4 or 1).encode()
        buffer[: len(data)] = data
        return len(data)


def open_text(stream: Any, encoding: str) -> IO[bytes]:
    """Return `stream` as UTF-8 without a byte-order mark, and with a line feed after each line."""
    head = stream.peek(4096)
    if head.startswith(BOM_UTF8):
        stream.read(len(BOM_UTF8))
    # The parsers take UTF-8 bytes, so the default needs no copy.
    if encoding == "utf-8" and (b"\n" in head or b"\r" not in head):
        return stream  # type: ignore[no-any-return]
    return io.BufferedReader(_TranscodingStream(stream, encoding), 1 << 20)


def read_blocks(stream: IO[bytes], size: int, quoted: bool) -> Iterator[bytes]:
    """Yield about `size` bytes at a time, never ending inside a line or a quoted field."""
    is_file = isinstance(getattr(stream, "raw", None), io.FileIO)
    while start := stream.read(_measure_block(stream, size) if is_file else size):
        if len(start) < size:
            yield start
            return
        parts = [start] if start.endswith(b"\n") else [start, stream.readline(MAX_LINE_BYTES + 1)]
        if quoted and any(b'"' in part for part in parts):
            quote_count, extra_bytes = sum(count_bytes(part, b'"') for part in parts), 0
            while quote_count % 2 and extra_bytes < MAX_LINE_BYTES // 16 and parts[-1]:
                parts.append(stream.readline(MAX_LINE_BYTES + 1))
                quote_count += parts[-1].count(b'"')
                extra_bytes += len(parts[-1])
        yield b"".join(parts)


def _measure_block(file: IO[bytes], size: int) -> int:
    """Return the size up to the end of a line, so that the block need not be joined from parts."""
    start = file.tell()
    if (remaining := os.fstat(file.fileno()).st_size - start) <= size:
        return remaining
    file.seek(start + size)
    size += len(file.readline(MAX_LINE_BYTES + 1))
    file.seek(start)
    return size


def count_bytes(block: bytes, byte: bytes) -> int:
    """Return `block.count(byte)`, which takes four times as long."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))


def count_lines(block: bytes) -> int:
    return count_bytes(block, b"\n") + (not block.endswith(b"\n"))


def find_overlong_line(block: bytes) -> int | None:
    """Return the index of the first line that exceeds `MAX_LINE_BYTES`, if any."""
    start = 0
    while len(block) - start > MAX_LINE_BYTES:
        end = block.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            return block.count(b"\n", 0, start)
        start = end + 1
    return None

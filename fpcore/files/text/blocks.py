"""Cuts a text file into blocks of whole lines in UTF-8, which threads parse ahead of the one that uses them."""

import codecs
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.errors import InputError, LimitExceeded
from fpcore.files.fields import as_one_value
from fpcore.files.source import FileSource
from fpcore.runtime import parallel

BLOCK_BYTES = 1 << 21
#: A look at a file's first lines needs no more than this at once.
HEAD_BYTES = 1 << 16
MAX_LINE_BYTES = 16 << 20
#: One thread encodes what these parse, and could not keep up with more.
MOST_THREADS = 8
#: Compressed text grows about this many times when it is read.
USUAL_COMPRESSION = 8

Parsed = TypeVar("Parsed")
Blocks = Generator[bytearray, None, None]


def blocks_of(source: FileSource, skip_lines: int, block_bytes: int | None = None) -> Blocks:
    """Yield the text after the first `skip_lines` lines. Every block ends with a line end."""
    with source.reading(), source.open() as stream:
        if source.encoding != "utf-8":
            stream = pa.transcoding_input_stream(pa.input_stream(stream, None), source.encoding, "utf-8")
        block_bytes = block_bytes or BLOCK_BYTES
        if source.compression is None:  # Clearing a whole block would take longer than reading a small file.
            block_bytes = min(block_bytes, max(source.path.stat().st_size, HEAD_BYTES))
        for block in _whole_lines(stream, block_bytes, source.name):
            if 0 in block:
                raise InputError(
                    f"{source.name} has NUL characters, so it is damaged or is not {source.encoding.upper()} text. "
                    "If it is UTF-16, pass encoding='utf-16'."
                )
            while skip_lines and block:
                del block[: _first_line_end(block)]
                skip_lines -= 1
            if block:
                yield block


def _whole_lines(stream: pa.NativeFile, block_bytes: int, source: str) -> Iterator[bytearray]:
    rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    while True:
        # A long line doubles the room, so that it is not copied again for each block of it.
        block = bytearray(min(len(rest) + max(block_bytes, len(rest)), MAX_LINE_BYTES + 2))
        block[: len(rest)] = rest
        with memoryview(block) as view:
            got = stream.readinto(view[len(rest) :])
        del block[len(rest) + got :]
        if not got:
            if block:
                yield block + b"\n"
            return
        # A carriage return at the very end may be half of a line end.
        cut = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if not cut and len(block) > MAX_LINE_BYTES:
            raise line_too_long(source)
        rest = bytes(block[cut:])
        del block[cut:]
        yield block


def line_too_long(source: str) -> LimitExceeded:
    return LimitExceeded(
        f"{source} has a line of more than {MAX_LINE_BYTES >> 20} MiB, which is fpcore's limit. "
        "Check that it is a text file with a row on each line."
    )


def _first_line_end(block: bytearray) -> int:
    end = block.find(b"\n") + 1 or len(block)
    lone_return = block.find(b"\r", 0, max(0, end - 2 if block[end - 1] == ord("\n") else end))
    return lone_return + 1 or end


def lines_of(block: bytearray) -> pa.Array:
    """Return a block's lines as text, without their ends."""
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return pc.split_pattern(as_one_value(block).cast(pa.string()), "\n").flatten()[:-1]
    except pa.ArrowInvalid as error:
        raise UnicodeError from error


def parse_ahead(
    parse: Callable[[bytearray], Parsed], blocks: Blocks, source: FileSource
) -> Generator[tuple[bytearray, Parsed], None, None]:
    """Yield each block with what `parse` makes of it, in order. Only a block or so for each thread is in memory."""
    with closing(blocks):
        is_small = source.path.stat().st_size < BLOCK_BYTES // (USUAL_COMPRESSION if source.compression else 1)
        threads = 1 if is_small else min(parallel.usable_cpus(), MOST_THREADS)
        if threads == 1:
            yield from ((block, parse(block)) for block in blocks)
            return

        def parse_next(read: Future[bytearray | None]) -> tuple[bytearray, Parsed] | None:
            return None if (block := read.result()) is None else (block, parse(block))

        with ThreadPoolExecutor(1, "fpcore") as reader, ThreadPoolExecutor(threads, "fpcore") as parsers:
            pending: deque[Future[tuple[bytearray, Parsed] | None]] = deque()
            while True:
                while len(pending) <= threads:
                    pending.append(parsers.submit(parse_next, reader.submit(next, blocks, None)))
                if (parsed := pending.popleft().result()) is None:
                    return
                yield parsed

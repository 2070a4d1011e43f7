"""The quick way through a text file: threads take a block of whole lines each, as UTF-8."""

import codecs
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

import pyarrow as pa

from fpcore.files.source import FileSource
from fpcore.runtime import parallel

BLOCK_BYTES = 1 << 21

Block = TypeVar("Block")


class NeedsRowParser(Exception):
    """The quick way cannot be trusted with this file, which must be read row by row."""


def blocks_of(source: FileSource, skip_lines: int) -> Generator[bytearray, None, None]:
    """Whole lines, after the first few."""
    with source.open() as stream:
        if source.encoding != "utf-8":
            stream = pa.transcoding_input_stream(pa.input_stream(stream, None), source.encoding, "utf-8")
        rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while True:
            block = bytearray(len(rest) + BLOCK_BYTES)
            block[: len(rest)] = rest
            with memoryview(block) as view:
                got = stream.readinto(view[len(rest) :])
            del block[len(rest) + got :]
            cut = block.rfind(b"\n") + 1 if got else len(block)
            rest = bytes(block[cut:])
            if len(rest) > 8 * BLOCK_BYTES or 0 in block:
                raise NeedsRowParser
            del block[cut:]
            if skip_lines:
                skipped = block.splitlines(keepends=True)[:skip_lines]
                del block[: sum(map(len, skipped))]
                skip_lines -= len(skipped)
            if block:
                yield block
            if not got:
                return


def parse_each(parse: Callable[[Block], None], blocks: Generator[Block, None, None], source: FileSource) -> None:
    """In no fixed order, and with only a block for each thread in memory."""
    threads = parallel.usable_cpus() if source.path.stat().st_size > BLOCK_BYTES // 8 else 1
    lock, stop = threading.Lock(), parallel.stop_flag()

    def work(_: int) -> None:
        while not stop[0]:
            with lock:
                block = next(blocks, None)
            if block is None:
                return
            parse(block)

    with closing(blocks):
        parallel.run(work, range(threads), threads, stop)

"""A text file, possibly compressed, that can be read more than once."""

import bz2
import copy
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from s2cfcm_common.errors import InputError

MAX_UNPACKED_BYTES = 8 << 30
MAX_LINE_CHARACTERS = 4 << 20
_BLOCK_BYTES = 1 << 18


@contextmanager
def _open_zip(path: Path) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        # macOS adds a hidden twin of each file.
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files. Unpack it and give the one with the table.")
        with archive.open(names[0]) as member:
            yield member


_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


class TextFile:
    """Plain files stay on disk, where Polars maps them. Compressed ones are unpacked once."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path = path
        self.lines_above = 0
        """For a piece of a file, how many of the file's lines come before it."""
        self.content: Path | bytes = _unpacked(path) if path.suffix.lower() in _UNPACKERS else path
        """UTF-8, in a form that Polars takes."""
        if encoding.lower() not in {"utf-8", "utf8", "utf-8-sig"}:
            self.content = "".join(self.lines(encoding)).encode()

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def pieces(self, size: int, head_lines: int) -> Iterator[Self]:
        """Yield runs of whole rows, of about `size` bytes. The first holds at least `head_lines` lines."""
        head = sum(len(line.encode()) for line in islice(self.lines(), head_lines))
        above = 0
        with self._open() as stream:
            while content := _read_rows(stream, head + size, size):
                piece = copy.copy(self)
                piece.content = content
                piece.lines_above = above
                yield piece
                head = 0
                above += _line_ends(content)

    def max_lines(self) -> int:
        return 1 + sum(map(_line_ends, self._blocks()))

    def lines(self, encoding: str = "utf-8-sig") -> Iterator[str]:
        with io.TextIOWrapper(self._open(), encoding=encoding, newline="") as text:
            try:
                while line := text.readline(MAX_LINE_CHARACTERS):
                    if "\0" in line:
                        raise UnicodeError
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise InputError(
                            f"{self.path} has a line of over {MAX_LINE_CHARACTERS:,} characters, "
                            "which is the limit. Give a table with one line for each object."
                        )
                    yield line
            except UnicodeError:
                raise InputError(
                    f"{self.path} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or set "
                    "schema.encoding (Windows programs write cp1252 or utf-16). Any other format needs its "
                    "usual ending, such as .xlsx, .parquet, .npy or .gz."
                ) from None

    def count(self, character: str) -> int:
        """Return how often an ASCII character occurs in the file."""
        return sum(_count(block, character) for block in self._blocks())

    def last_line(self) -> bytes:
        with self._open() as stream:
            stream.seek(max(0, stream.seek(0, io.SEEK_END) - _BLOCK_BYTES))
            return stream.read().rstrip().rpartition(b"\n")[2]

    def _open(self) -> IO[bytes]:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def _blocks(self) -> Iterator[bytes]:
        with self._open() as stream:
            while block := stream.read(_BLOCK_BYTES):
                yield block


def _read_rows(stream: IO[bytes], wanted: int, step: int) -> bytes:
    """Return the whole rows in the next `wanted` bytes, reading on by `step` if no row ends there."""
    content = stream.read(wanted)
    longest = wanted + 4 * MAX_LINE_CHARACTERS  # `lines` refuses what is cut off beyond this
    while len(content) == wanted and wanted <= longest:
        if end := _end_of_rows(content):
            stream.seek(end - wanted, io.SEEK_CUR)
            return content[:end]
        content += stream.read(step)
        wanted += step
    return content


def _count(content: bytes, character: str) -> int:
    """Do what `bytes.count` does, but with vector instructions."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(character)))


def _line_ends(content: bytes) -> int:
    if b"\r" not in content:
        return _count(content, "\n")
    codes = np.frombuffer(content, np.uint8)
    feeds = codes == ord("\n")
    returns = codes == ord("\r")
    return int(np.count_nonzero(feeds | returns) - np.count_nonzero(returns[:-1] & feeds[1:]))


def _end_of_rows(content: bytes) -> int:
    """Return the position after the last line end that is outside quotes, or 0 if there is no line end."""
    mark = b"\n" if b"\n" in content else b"\r"
    last = content.rfind(mark, 0, -1) + 1
    if b'"' not in content:
        return last
    end = last
    quotes = _count(content[:end], '"')
    while quotes % 2 and end and last - end < _BLOCK_BYTES:
        start = content.rfind(mark, 0, end - 1) + 1
        quotes -= content.count(b'"', start, end)
        end = start
    if end and quotes % 2 == 0:
        return end
    return last  # no cell is this long, so the odd quote is a stray one, as in 5"


def _unpacked(path: Path) -> bytes:
    content = io.BytesIO()
    try:
        with _UNPACKERS[path.suffix.lower()](path) as stream:
            while block := stream.read(_BLOCK_BYTES):
                content.write(block)
                if content.tell() > MAX_UNPACKED_BYTES:
                    raise InputError(
                        f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB, which is the limit. "
                        "Unpack it first, or save it as Parquet."
                    )
    except (InputError, PermissionError):
        raise
    except Exception as error:  # Each codec has its own errors for damage.
        raise InputError(f"{path} cannot be unpacked ({error}). Copy or compress it again.") from None
    return content.getvalue()

"""The text of a table that is larger than memory."""

import io
import mmap
from bisect import bisect_right
from functools import cached_property

import polars as pl

from s2cfcm_common.scratch import scratch_file, writing_scratch

_ROWS_AT_ONCE = 1 << 15


class StoredText:
    """Columns of text in a scratch file. All rows are appended before any is read."""

    def __init__(self) -> None:
        with writing_scratch():
            self._file = scratch_file()
        # Where each batch starts, and where the last ends.
        self._rows = [0]
        self._bytes = [0]
        self._discarded: set[str] = set()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def append(self, frame: pl.DataFrame) -> None:
        for batch in frame.iter_slices(_ROWS_AT_ONCE):
            # The oldest layout has no buffers that slices share, so a batch holds only its own text.
            batch.write_ipc(content := io.BytesIO(), compat_level=pl.CompatLevel.oldest())
            with writing_scratch():
                self._file.write(content.getbuffer())
                self._file.flush()
            self._rows.append(self._rows[-1] + batch.height)
            self._bytes.append(self._file.tell())

    def discard(self, name: str) -> None:
        self._discarded.add(name)

    def column(self, name: str, rows: slice) -> pl.Series | None:
        """Return some rows of a column, or None if there is no such column."""
        if len(self._rows) == 1 or name in self._discarded:
            return None
        start, stop, _ = rows.indices(self._rows[-1])
        first = bisect_right(self._rows, start) - 1
        last = bisect_right(self._rows, stop - 1)
        batches = [pl.read_ipc(self._mapped[self._bytes[k] : self._bytes[k + 1]]) for k in range(first, last)]
        frame = pl.concat(batches).slice(start - self._rows[first], stop - start)
        return frame.get_column(name) if name in frame else None

    @cached_property
    def _mapped(self) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)

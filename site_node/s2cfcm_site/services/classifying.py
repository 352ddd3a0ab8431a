"""The handler of Classify, and the conversion of objects and decisions to and from its messages."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import width
from s2cfcm_common.names import fold
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_site.services.workspace import ToolWorkspace
from s2cfcm_site.tables import Coded, Table
from s2cfcm_site.tables.categories import encode
from s2cfcm_site.toolbox.discriminants import Decisions, Discriminant

# Few enough that one part is classified while the next travels.
_CELLS_AT_ONCE = 1 << 19
_MAX_ROWS = 1 << 16
_SOURCE = "The request"


def described(model: Discriminant, path: Path) -> wire.Classifier:
    return wire.Classifier(
        name=path.stem,
        scheme=model.scheme,
        classes=model.classes,
        features=(wire.Classifier.Input(name=f.name, categorical=f.categorical) for f in model.features),
        margin=model.margin,
        separable=model.separable,  # type: ignore[arg-type]  # None leaves it unset
        file=str(path),
    )


def get_model(workspace: ToolWorkspace, name: str) -> wire.Classifier:
    return described(workspace.model(name), workspace.place("models", name))


def classify(workspace: ToolWorkspace, requests: Iterable[wire.ClassifyRequest]) -> Iterator[wire.Classified]:
    """Yield the decisions for each request, in parts. A request with no columns means the site's own table."""
    load = lru_cache(1)(workspace.model)
    for request in requests:
        model = load(request.model)
        margin = request.margin if request.HasField("margin") else None
        table = _sent_table(request) if request.columns else workspace.table_for(model)
        done = 0
        for part in _parts(table, sum(map(width, model.features)) + len(model.classes)):
            done += part.rows
            yield _reply(model.classify(part, margin), part.ids, done / table.rows, request.packed)


def requests_for(model: str, table: Table | None, margin: float | None) -> Iterator[wire.ClassifyRequest]:
    """Yield new objects in parts, so that one is classified while the next travels. None is the site's own table."""
    if table is None:
        yield wire.ClassifyRequest(model=model, margin=margin, packed=True)
        return
    for part in _parts(table, len(table.columns)):
        request = wire.ClassifyRequest(model=model, margin=margin, packed=True)
        for name, column in part.columns.items():
            if isinstance(column, Coded):
                request.columns.add(name=name, levels=column.levels, packed_codes=_packed(column.codes, "<i4"))
            else:
                request.columns.add(name=name, packed_numbers=_packed(column, "<f8"))
        yield request


def _parts(table: Table, cells_per_row: int) -> Iterator[Table]:
    step = min(max(1, _CELLS_AT_ONCE // cells_per_row), _MAX_ROWS)
    for start in range(0, table.rows, step):
        span = slice(start, start + step)
        columns = {
            name: Coded(column.levels, column.codes[span]) if isinstance(column, Coded) else column[span]
            for name, column in table.columns.items()
        }
        ids = None if table.ids is None else table.ids[span]
        yield Table(table.source, min(step, table.rows - start), columns, ids)


def _packed(values: NDArray[Any], dtype: str) -> bytes:
    return values.astype(dtype, copy=False).tobytes()


def _sent_table(request: wire.ClassifyRequest) -> Table:
    columns = {column.name: _sent_column(column) for column in request.columns}
    if len(set(map(fold, columns))) < len(request.columns):
        raise InputError(f"{_SOURCE} names a column twice (case and spacing do not count). Send each once.")
    lengths = {len(column.codes if isinstance(column, Coded) else column) for column in columns.values()}
    if len(lengths) > 1:
        raise InputError(f"{_SOURCE} has columns of {min(lengths)} and {max(lengths)} cells. Give each object one.")
    return Table(_SOURCE, lengths.pop(), columns)


def _sent_column(column: wire.Column) -> Floats | Coded:
    where = f"{_SOURCE}, column {column.name!r}"
    numbers = column.packed_numbers
    codes = column.packed_codes
    forms = sum(bool(form) for form in (column.numbers, column.texts, numbers, codes))
    if forms != 1 or len(numbers) % 8 or len(codes) % 4:
        raise InputError(f"{where}: give its cells, whole, as one of numbers, texts, packed_numbers or packed_codes.")
    if column.texts:
        return encode(where, pl.Series(list(column.texts), dtype=pl.String))
    if codes:
        places = np.frombuffer(codes, "<i4")
        if not -1 <= places.min() <= places.max() < len(column.levels):
            raise InputError(f"{where} has a code outside its {len(column.levels)} levels. Use -1 for a missing cell.")
        return Coded(tuple(column.levels), places)
    values: Floats = np.frombuffer(numbers, "<f8") if numbers else np.array(column.numbers, np.float64)
    if np.isinf(values).any():
        raise InputError(f"{where} holds infinity. Correct it, or give NaN for a missing cell.")
    return values


def _reply(decisions: Decisions, ids: pl.Series | None, done: float, packed: bool) -> wire.Classified:
    reply = wire.Classified(classes=decisions.classes, done=done, notes=decisions.notes)
    codes = decisions.predicted.codes
    if ids is not None:
        reply.ids.extend(ids.to_list())
    if packed:
        reply.packed_predicted = _packed(codes, "<i4")
        reply.packed_margins = _packed(decisions.margins, "<f8")
    else:
        reply.predicted.extend(codes.tolist())
        reply.margins.extend(decisions.margins.tolist())
    return reply


def unpacked(replies: Iterable[wire.Classified]) -> tuple[Coded, Floats]:
    """Return the classes and margins in packed replies."""
    replies = list(replies)
    codes = np.frombuffer(b"".join(reply.packed_predicted for reply in replies), "<i4")
    margins = np.frombuffer(b"".join(reply.packed_margins for reply in replies), "<f8")
    return Coded(tuple(replies[0].classes), codes), margins

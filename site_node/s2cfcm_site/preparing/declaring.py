"""What a site's schema adds to its description: how its columns are to be modelled."""

from dataclasses import replace

from s2cfcm_common.errors import InputError
from s2cfcm_common.protocol.messages import Shape
from s2cfcm_site.tables import Coded, Table


def declared(shapes: tuple[Shape, ...], table: Table) -> tuple[Shape, ...]:
    """The shapes with the schema's choices, which owe nothing to any cell. A column with a choice always has one."""
    if not (schema := table.schema):
        return shapes
    found = {shape.name: shape for shape in shapes}
    for name, column in table.columns.items():
        blank = Shape(name, ties=0.0, sign=0, two_valued=False, values=())
        by_row = schema.is_by_row(name) and not isinstance(column, Coded)
        shape = replace(found.get(name, blank), kind=schema.kind_of(name), weight=schema.weight_of(name), by_row=by_row)
        if name in found or shape != blank:
            found[name] = shape
    return tuple(found.values())


def refuse_in_columns(table: Table) -> None:
    """That layout has no use for these choices, and must not seem to heed them."""
    shapes = declared((), table)
    if table.weights is not None or any(shape.kind != "auto" or shape.weight != 1 for shape in shapes):
        raise InputError(
            "Objects' weights, and schema.plain, logarithmic, ordinal and feature_weights, apply only to the rows "
            "layout. Remove them."
        )

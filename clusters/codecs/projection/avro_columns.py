"""From the Arrow arrays that Avro was read into, to the columns of what is shown."""

from collections.abc import Callable
from struct import Struct
from typing import Any

import pyarrow
from pyarrow import compute

from clusters.codecs.avro.reader import conversion
from clusters.codecs.avro.types import BRANCH, AvroType
from clusters.codecs.field_selection import Fields
from clusters.codecs.projection import columns
from clusters.codecs.projection.arrow_scalars import packed, shortest_floats, timestamps
from clusters.codecs.projection.base import NotProjectable
from clusters.codecs.projection.columns import Column

ColumnBuilder = Callable[[Any], Column]


def symbols(of: AvroType) -> dict[str, str]:
    """From the generated symbols with which an enum is read, to its real ones."""
    return {f"s{index}": symbol for index, symbol in enumerate(of.symbols)}


def column_builder(of: AvroType, fields: Fields) -> ColumnBuilder:
    """A value under a null, or in another branch, is arbitrary."""
    match of.kind:
        case "null":
            return lambda _: columns.Same(None)
        case "record":
            return _records(of, fields)
        case "array" if fields is None:
            items = column_builder(of.members[0], None)
            return lambda array: columns.Lists(packed(array.offsets), items(array.values))
        case "map":
            return _maps(of, fields)
        case "union" if of.optional:
            return _optionals(of.optional, fields)
        case "union":
            return _branches(of, fields)
    # Only an object can be cut down. A mask may hide anything else that stands in its place.
    if fields is not None:
        raise NotProjectable
    return _scalars(of)


def _records(of: AvroType, fields: Fields, branch_name: str = "") -> ColumnBuilder:
    builders: dict[str, ColumnBuilder] = {}
    if branch_name:
        builders[BRANCH] = lambda _: columns.Same(branch_name)
    for index, field in sorted(enumerate(of.fields), key=lambda pair: pair[1].name):
        if fields is None or field.name in fields:
            inner = column_builder(field.type, fields and fields[field.name])
            builders[field.name] = _member(index, inner)

    def records(array: Any) -> Column:
        # Most branches of an unrolled type are like this.
        if array.null_count == len(array):
            return columns.Same(None)
        return columns.Objects(list(builders), [each(array) for each in builders.values()])

    return records


def _member(index: int, column: ColumnBuilder) -> ColumnBuilder:
    return lambda array: column(array.field(index))


def _maps(of: AvroType, fields: Fields) -> ColumnBuilder:
    if fields and any(inner is not None for inner in fields.values()):
        raise NotProjectable
    values = column_builder(of.members[0], None)
    wanted = None if fields is None else pyarrow.array(list(fields), pyarrow.string())

    def maps(array: Any) -> Column:
        owners = compute.list_parent_indices(
            pyarrow.ListArray.from_arrays(array.offsets, array.keys)
        )
        # The sort is stable, so the last of a repeated name stays last.
        by_name = [("owner", "ascending"), ("name", "ascending")]
        order = compute.sort_indices(
            pyarrow.record_batch({"owner": owners, "name": array.keys}), by_name
        )
        bounds = array.offsets
        if wanted is not None:
            is_wanted = compute.is_in(array.keys.take(order), wanted)
            order = order.filter(is_wanted)
            counts = pyarrow.concat_arrays([_ZERO, is_wanted.cast(pyarrow.int32())])
            bounds = compute.cumulative_sum(counts).take(bounds)
        names = array.keys.take(order).to_pylist()
        return columns.Maps(packed(bounds), names, values(array.items.take(order)))

    return maps


_ZERO = pyarrow.array([0], pyarrow.int32())


def _optionals(of: AvroType, fields: Fields) -> ColumnBuilder:
    present = column_builder(of, fields)
    return lambda array: columns.Choices(
        packed(array.is_valid().cast(pyarrow.int8())), [columns.Same(None), present(array)]
    )


def _branches(of: AvroType, fields: Fields) -> ColumnBuilder:
    builders = [
        _records(branch, fields, branch.name)
        if branch.kind == "record" and of.names_its_records
        else column_builder(branch, fields)
        for branch in of.members
    ]
    return lambda array: columns.Choices(
        packed(array.type_codes),
        [branch(array.field(index).field(0)) for index, branch in enumerate(builders)],
    )


def _scalars(of: AvroType) -> ColumnBuilder:
    convert = symbols(of).get if of.kind == "enum" else conversion(of)
    timestamp = of.logical.timestamp if of.logical else None

    def scalars(array: Any) -> Column:
        if of.kind in ("int", "long") and not convert:
            return columns.Longs(packed(array))
        if of.kind == "double" and compute.all(compute.is_finite(array)).as_py():
            return columns.Doubles(packed(array))
        if of.kind == "float" and (column := shortest_floats(array)):
            return column
        if timestamp and (column := timestamps(array, *timestamp)):
            return column
        raw = _raw(of, array)
        if convert is None:
            return raw
        if array.null_count:
            return [None if each is None else convert(each) for each in raw]
        return list(map(convert, raw))

    return scalars


def _raw(of: AvroType, array: Any) -> list[Any]:
    if of.kind == "fixed":
        words = [
            floats.view(pyarrow.uint32()).fill_null(0).to_pylist() for floats in array.flatten()
        ]
        return list(map(Struct(f"<{len(words)}I").pack, *words))
    raw: list[Any] = (array.view(pyarrow.binary()) if of.kind == "bytes" else array).to_pylist()
    return raw

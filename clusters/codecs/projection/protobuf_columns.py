"""From parsed Protobuf messages to the columns of what is shown."""

from array import array
from collections.abc import Callable
from functools import cache, partial
from itertools import chain, compress, count, repeat
from math import isfinite
from operator import attrgetter, itemgetter
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message_factory import GetMessageClass

from clusters.codecs.field_selection import Fields
from clusters.codecs.projection import columns
from clusters.codecs.projection.columns import Column
from clusters.codecs.protobuf.reader import ConverterSource, constant_members
from clusters.codecs.scalars import double_value, float_value

ColumnBuilder = Callable[[list[Any]], Column]

# Each path through a schema has columns of its own, which deeper down hold too few values to pay.
LEVELS = 3

_as_list = itemgetter(slice(None))


def column_builder(descriptor: Any, fields: Fields) -> ColumnBuilder:
    return _column_builder(ConverterSource(), descriptor, fields, LEVELS)


def _column_builder(
    source: ConverterSource, descriptor: Any, fields: Fields, levels: int
) -> ColumnBuilder:
    if not levels or (members := constant_members(descriptor, fields)) is None:
        convert = source.converter(descriptor, fields)
        return lambda messages: list(map(convert, messages))
    builders = {field.name: _member(source, field, fields, levels) for field in members}
    return lambda messages: columns.Objects(
        list(builders), [each(messages) for each in builders.values()]
    )


def _member(source: ConverterSource, field: Any, fields: Fields, levels: int) -> ColumnBuilder:
    values: ColumnBuilder
    if field.message_type and not field.message_type.GetOptions().map_entry:
        inner = partial(
            _column_builder, source, field.message_type, fields and fields[field.name], levels - 1
        )
        values = partial(_messages, cache(inner))
    elif field.type in (Field.TYPE_DOUBLE, Field.TYPE_FLOAT):
        values = _doubles if field.type == Field.TYPE_DOUBLE else _floats
    else:
        return source.member_reader(field, fields)
    stored, has = attrgetter(field.name), GetMessageClass(field.containing_type).HasField

    def repeated(messages: list[Any]) -> Column:
        lists = list(map(_as_list, map(stored, messages)))
        return columns.Lists(columns.bounds_of(lists), values(list(chain.from_iterable(lists))))

    def single(messages: list[Any]) -> Column:
        return values(list(map(stored, messages)))

    def optional(messages: list[Any]) -> Column:
        if all(present := list(map(has, messages, repeat(field.name)))):
            return single(messages)
        if not any(present):
            return columns.Same(None)
        column = single(list(compress(messages, present)))
        return columns.Scattered([(list(compress(count(), present)), column)])

    return repeated if field.is_repeated else optional if field.has_presence else single


def _messages(make_builder: Callable[[], ColumnBuilder], messages: list[Any]) -> Column:
    """Columns are made only for the paths that the records use."""
    return make_builder()(messages) if messages else []


def _doubles(numbers: list[float]) -> Column:
    if isfinite(sum(numbers)):
        return columns.Doubles(columns.Packed(array("d", numbers)))
    return list(map(double_value, numbers))


def _floats(numbers: list[float]) -> Column:
    # Arrow costs time and memory to import.
    from clusters.codecs.projection.arrow_scalars import packed_floats

    return packed_floats(array("f", numbers)) or list(map(float_value, numbers))

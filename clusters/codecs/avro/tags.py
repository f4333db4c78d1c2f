"""The tags of an Avro schema's fields and types."""

from clusters.codecs.avro.codec import AvroCodec
from clusters.codecs.avro.types import AvroType
from clusters.codecs.tagged_types import ANY_ITEM, ANY_NAME, Member, TaggedType

_STEPS = {"array": ANY_ITEM, "map": ANY_NAME}


def tagged_type(codec: AvroCodec) -> TaggedType:
    known: dict[AvroType, TaggedType] = {}

    def convert(of: AvroType) -> TaggedType:
        if of not in known:
            tagged = known[of] = TaggedType(of.tags)
            tagged.members += [Member(_STEPS.get(of.kind), convert(each)) for each in of.members]
            tagged.members += [
                Member(each.name, convert(each.type), each.tags, f"{of.name}.{each.name}")
                for each in of.fields
            ]
        return known[of]

    return convert(codec.type)

"""The values of a masked topic, where one part of a record bears on what is hidden in another."""

from msgspec import Raw

from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.documents import json_bytes
from clusters.codecs.projection.batch import Batch
from clusters.codecs.projection.fields import Fields, cut
from clusters.codecs.projection.shortcuts import Projected


def masked_values(decoder: TopicDecoder, fields: Fields, batch: Batch) -> Projected:
    projected, places, documents = Projected(len(batch)), [], []
    for place, value in enumerate(map(decoder.value, batch.values, batch.headers, batch.keys)):
        if value.structured:
            places.append(place)
            documents.append(Raw(value.json()) if value.stored else cut(value.document, fields))
        elif value.format != "null":
            projected.left.append(place)
    if places:
        projected.pieces.append((places, Raw(json_bytes(documents))))
    return projected

"""A Protobuf schema arrives as .proto text or as a base64 descriptor, and is served as either."""

import base64

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from clusters.codecs.protobuf.compiler import compile_sources
from clusters.registry.schemas import BadSchema
from kafkamcp.sandbox.registry.proto_text import render
from kafkamcp.sandbox.registry.store import RegistryError

MAIN_FILE = "default"


def as_text(schema: str) -> str:
    descriptor = _descriptor(schema)
    return render(descriptor) if descriptor else schema


def as_serialized(schema: str, imports: dict[str, str]) -> str:
    if _descriptor(schema):
        return schema
    sources = {name: as_text(source) for name, source in imports.items()}
    try:
        files = compile_sources({**sources, MAIN_FILE: schema}).file
    except BadSchema as error:
        raise RegistryError(42201, f"Invalid schema: {error}") from None
    main = next(file for file in files if file.name == MAIN_FILE)
    return base64.b64encode(main.SerializeToString()).decode()


def _descriptor(schema: str) -> FileDescriptorProto | None:
    try:
        return FileDescriptorProto.FromString(base64.b64decode(schema, validate=True))
    except (ValueError, DecodeError):
        return None

"""A Protobuf schema arrives as .proto text or as a base64 descriptor, and is served as either."""

import base64
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from kafkamcp.sandbox.registry.proto_text import render
from kafkamcp.sandbox.registry.store import RegistryError

MAIN_FILE = "default"


def as_text(schema: str) -> str:
    descriptor = _descriptor(schema)
    return render(descriptor) if descriptor else schema


def as_serialized(schema: str, imports: dict[str, str]) -> str:
    if _descriptor(schema):
        return schema
    with tempfile.TemporaryDirectory() as folder:
        for name, source in {**imports, MAIN_FILE: schema}.items():
            path = Path(folder, name).resolve()
            if path.is_relative_to(Path(folder).resolve()):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(as_text(source))
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "-oout.pb", MAIN_FILE]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if result.returncode:
            raise RegistryError(42201, f"Invalid schema: {result.stderr}")
        files = FileDescriptorSet.FromString(Path(folder, "out.pb").read_bytes())
    return base64.b64encode(files.file[0].SerializeToString()).decode()


def _descriptor(schema: str) -> FileDescriptorProto | None:
    try:
        return FileDescriptorProto.FromString(base64.b64decode(schema, validate=True))
    except (ValueError, DecodeError):
        return None

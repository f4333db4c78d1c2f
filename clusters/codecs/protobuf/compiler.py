"""Turns .proto text into descriptors, with Google's and Confluent's own files built in."""

import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from clusters.registry.schemas import BadSchema

COMPILE_SECONDS = 30

_BUNDLED = re.compile(
    r"(google/(?:protobuf|type|api|rpc(?:/context)?)|confluent(?:/types?)?)/(\w+)\.proto"
)
_SAFE_PATH = re.compile(r"(?:(?!\.\.?/)[\w.+@ -]+/)*(?!\.\.?\Z)[\w.+@ -]+")


def bundled_file(name: str) -> FileDescriptorProto | None:
    """A file that registries let a schema import without a reference."""
    if found := _BUNDLED.fullmatch(name):
        package = found[1].replace("/", ".")
        if package.startswith("confluent"):
            package = f"confluent_kafka.schema_registry.{package}"
        with suppress(ImportError):
            module = import_module(f"{package}.{found[2]}_pb2")
            return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    return None


def with_imports(files: Iterable[FileDescriptorProto]) -> list[FileDescriptorProto]:
    """The files and the bundled ones that they need, each after all that it imports."""
    supplied = {file.name: file for file in files}
    ordered: list[FileDescriptorProto] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name in seen:
            return
        seen.add(name)
        file = supplied.get(name) or bundled_file(name)
        if file is None:
            raise BadSchema(f"The Protobuf schema imports {name}, which was not supplied.")
        for imported in file.dependency:
            visit(imported)
        ordered.append(file)

    for name in supplied:
        visit(name)
    return ordered


def compile_sources(
    sources: Mapping[str, str], compiled: Iterable[FileDescriptorProto] = ()
) -> FileDescriptorSet:
    """protoc runs as a process of its own, because it reports only to standard error."""
    mentioned = {found[0] for text in sources.values() for found in _BUNDLED.finditer(text)}
    bundled = filter(None, map(bundled_file, sorted(mentioned - sources.keys())))
    importable = FileDescriptorSet(file=with_imports([*bundled, *compiled]))
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").write_bytes(importable.SerializeToString())
        for path, text in sources.items():
            _save(folder / "sources", path, text)
        _run_protoc(folder, sources)
        return FileDescriptorSet.FromString((folder / "out").read_bytes())


def _save(folder: Path, path: str, text: str) -> None:
    if _SAFE_PATH.fullmatch(path):
        with suppress(OSError):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8", errors="replace")
            return
    raise BadSchema(f"{path!r} is not a path that a .proto file can be imported by.")


def _run_protoc(folder: Path, paths: Iterable[str]) -> None:
    command = [
        *(sys.executable, "-m", "grpc_tools.protoc", "--proto_path=sources", "--include_imports"),
        *("--descriptor_set_in=in", "--descriptor_set_out=out"),
        *(f"sources/{path}" for path in paths),
    ]
    try:
        run = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=COMPILE_SECONDS,
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise BadSchema(f"The .proto files took over {COMPILE_SECONDS} s to compile.") from None
    if run.returncode:
        errors = [line for line in run.stderr.splitlines() if "warning:" not in line]
        reason = " ".join(line.removeprefix("sources/") for line in errors[:3])
        raise BadSchema(f"The .proto files do not compile: {reason[:600]}")

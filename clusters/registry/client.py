"""The Schema Registry, through Confluent's client."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from cachetools import TTLCache

from clusters.errors import ClusterError, NotFound, Unreachable
from clusters.registry.schemas import BadSchema, Reference, SchemaText, StoredSchema
from clusters.registry.settings import RegistrySettings

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import SchemaRegistryClient

T = TypeVar("T")
Form = Literal["serialized"] | None
# Takes a format's name, a schema's text and the schemas that it refers to.
Compiler = Callable[[str, str, tuple[SchemaText, ...]], T]

REQUEST_TIMEOUT = 10
# How long a failed lookup is remembered, so that a scan does not repeat it for each record.
FAILURE_LIFETIME = 3.0
# How long no request is sent after one has timed out.
OUTAGE_LIFETIME = 15.0
MAX_REFERENCES = 500

# The registry's schema types, and the names of their formats.
_FORMATS = {"AVRO": "avro", "PROTOBUF": "protobuf", "JSON": "json_schema"}
_TYPES = {format_name: kind for kind, format_name in _FORMATS.items()}


class RegistryUnavailable(Unreachable):
    """The registry is down or refuses this server, so nothing is known about the schema."""


class RegistryDenied(RegistryUnavailable):
    """The credentials are wrong, or do not allow this request."""


class RegistryClient:
    def __init__(self, settings: RegistrySettings) -> None:
        self._settings = settings
        # One for each form, since a client caches a schema without noting its form.
        self._clients: dict[Form, SchemaRegistryClient] = {}
        self._lookup_lock = Lock()
        self._failures: TTLCache[tuple[int | str, str], ClusterError, float] = TTLCache(
            maxsize=10_000, ttl=FAILURE_LIFETIME
        )
        self._outage: tuple[float, str] = (0, "")

    def load(self, id_or_guid: int | str, subject: str, compile_schema: Compiler[T]) -> T:
        """Fetches and compiles a schema. The subject says which context to look in."""
        with self._lookup_lock:
            if failure := self._failures.get((id_or_guid, subject)):
                raise type(failure)(*failure.args)
            try:
                return compile_schema(*self._texts(id_or_guid, subject))
            except ClusterError as error:
                self._failures[id_or_guid, subject] = type(error)(*error.args)
                raise

    def _texts(
        self, id_or_guid: int | str, subject: str
    ) -> tuple[str, str, tuple[SchemaText, ...]]:
        form: Form = None
        schema = self.by_id(id_or_guid, subject)
        if schema.format == "protobuf":
            # Descriptors avoid running protoc, which is also stricter than a registry.
            form = "serialized"
            schema = self.by_id(id_or_guid, subject, form)
        referenced = self.referenced_by(schema, form).items()
        sources = tuple(SchemaText(reference.name, found.text) for reference, found in referenced)
        return schema.format, schema.text, sources

    def by_id(self, id_or_guid: int | str, subject: str = "", form: Form = None) -> StoredSchema:
        what = f"schema {id_or_guid}"
        if isinstance(id_or_guid, str):
            return _stored(
                self._request(what, lambda c: c.get_schema_by_guid(id_or_guid, form), form)
            )
        try:
            found = self._request(
                what, lambda c: c.get_schema(id_or_guid, subject or None, form), form
            )
        except NotFound:
            # Some registries read the subject as a filter, and producers may use another one.
            if not subject:
                raise
            return self.by_id(id_or_guid, "", form)
        return _stored(found, id=id_or_guid, context=self._context(found, id_or_guid, subject))

    def _context(self, found: Any, schema_id: int, subject: str) -> str:
        """The registry searches its contexts for an id, but does not say in which it found it."""
        if found.references and subject:
            with suppress(NotFound, RegistryDenied):
                users = self.users(schema_id, subject)
                return _context_of(users[0][0] if users else subject)
        return ""

    def by_subject(
        self, subject: str, version: int | None = None, form: Form = None, *, deleted: bool = False
    ) -> StoredSchema:
        what = f"version {version} of subject {subject!r}" if version else f"subject {subject!r}"
        found = self._request(
            what, lambda c: c.get_version(subject, version or "latest", deleted, form), form
        )
        subject = found.subject or subject
        identity = {"subject": subject, "version": found.version, "context": _context_of(subject)}
        return _stored(found.schema, id=found.schema_id, **identity)

    def check(self) -> None:
        self._request("list of subjects", lambda client: client.get_subjects(limit=1))

    def subjects(self) -> list[str]:
        return self._request("list of subjects", lambda client: client.get_subjects())

    def versions(self, subject: str) -> list[int]:
        return sorted(
            self._request(f"subject {subject!r}", lambda client: client.get_versions(subject))
        )

    def users(self, schema_id: int, subject: str = "") -> list[tuple[str, int]]:
        """The subjects and versions under which a schema is registered."""
        found = self._request(
            f"schema {schema_id}",
            lambda client: client.get_schema_versions(schema_id, subject or None),
        )
        return sorted((user.subject or "", user.version or 0) for user in found)

    def referenced_by(
        self, schema: StoredSchema, form: Form = None
    ) -> dict[Reference, StoredSchema]:
        """All that a schema needs, each after those that it needs itself."""
        found: dict[Reference, StoredSchema] = {}
        seen: set[Reference] = set()

        def visit(parent: StoredSchema) -> None:
            for reference in parent.references:
                if reference in seen:
                    continue
                seen.add(reference)
                if len(seen) > MAX_REFERENCES:
                    raise BadSchema(f"The schema has more than {MAX_REFERENCES} references.")
                context = "" if _context_of(reference.subject) else parent.context
                subject = context + reference.subject
                child = self._referenced(subject, reference.version, form)
                visit(child)
                found[reference] = child

        visit(schema)
        return found

    def _referenced(self, subject: str, version: int, form: Form) -> StoredSchema:
        try:
            return self.by_subject(subject, version, form, deleted=True)
        except ClusterError as error:
            is_down = type(error) is RegistryUnavailable
            if is_down or not self._settings.hides_names:
                raise
            raise type(error)(
                "The Schema Registry lacks or refuses a schema that this one refers to."
            ) from None

    def register(self, subject: str, schema: StoredSchema) -> StoredSchema:
        """The schema as the registry kept it. Registering it again changes nothing."""
        from confluent_kafka import schema_registry

        references = [schema_registry.SchemaReference(*each) for each in schema.references]
        request = schema_registry.Schema(
            schema.text,
            _TYPES[schema.format],
            references,
            schema_registry.Metadata.from_dict(schema.metadata) if schema.metadata else None,
            schema_registry.RuleSet.from_dict(schema.rule_set) if schema.rule_set else None,
        )
        what = f"subject {subject!r}"
        self._request(what, lambda client: client.register_schema(subject, request))
        found = self._request(what, lambda client: client.lookup_schema(subject, request))
        if schema.rule_set or schema.metadata:
            # The client's lookup answers with the schema that it was given.
            schema = self.by_subject(subject, found.version)
        return replace(
            schema,
            id=found.schema_id or 0,
            guid=found.guid or "",
            subject=subject,
            version=found.version,
        )

    def _request(
        self, what: str, request: Callable[[SchemaRegistryClient], T], form: Form = None
    ) -> T:
        from confluent_kafka.schema_registry import SchemaRegistryError

        until, reason = self._outage
        if (started := monotonic()) < until:
            raise RegistryUnavailable(reason)
        try:
            client = self._clients[form] = self._clients.get(form) or _connect(self._settings)
            # Its caches never expire, and subjects can be deleted and made again.
            client.clear_caches()  # type: ignore[no-untyped-call]
            return request(client)
        except SchemaRegistryError as error:
            raise _http_error(what, error.http_status_code, error.error_message) from None
        except Exception as error:
            # The client lets through whatever its HTTP library or an HTML error page causes.
            cause = f"{type(error).__name__}: {error}"[:200]
            reason = f"The Schema Registry is unavailable ({cause})."
            if monotonic() - started > REQUEST_TIMEOUT / 2:
                # Any other request would wait just as long.
                self._outage = (monotonic() + OUTAGE_LIFETIME, reason)
            raise RegistryUnavailable(reason) from None


@lru_cache(maxsize=64)
def registry_for(settings: RegistrySettings) -> RegistryClient:
    return RegistryClient(settings)


def _http_error(what: str, status: int, message: str) -> ClusterError:
    what = what if len(what) <= 400 else f"{what[:400]}…"
    if status == 404:
        return NotFound(f"The Schema Registry has no {what}.")
    if status in (401, 403):
        return RegistryDenied(
            f"The Schema Registry refused this server's credentials for {what} (HTTP {status})."
        )
    if status in (400, 409, 422):
        return ClusterError(f"The Schema Registry refused {what}: {str(message)[:500]}")
    return RegistryUnavailable(f"The Schema Registry is unavailable (HTTP {status}).")


def _stored(schema: Any, **identity: Any) -> StoredSchema:
    kind = schema.schema_type or "AVRO"
    if kind not in _FORMATS or not isinstance(schema.schema_str, str):
        raise BadSchema(f"The registry's answer is not a schema of a known type ({kind}).")
    references = (Reference(each.name, each.subject, each.version) for each in schema.references)
    return StoredSchema(
        _FORMATS[kind], schema.schema_str, tuple(references), **_contract(schema), **identity
    )


def _contract(schema: Any) -> dict[str, Any]:
    parts = {"rule_set": schema.rule_set, "metadata": schema.metadata}
    return {
        name: {key: entry for key, entry in part.to_dict().items() if entry} if part else {}
        for name, part in parts.items()
    }


def _context_of(subject: str) -> str:
    return f":{subject.split(':')[1]}:" if subject.startswith(":.") else ""


def _connect(settings: RegistrySettings) -> SchemaRegistryClient:
    from confluent_kafka.schema_registry import SchemaRegistryClient

    config: dict[str, Any] = {
        "url": ",".join(settings.urls),
        "timeout": REQUEST_TIMEOUT,
        "max.retries": 0,
    }
    if settings.user:
        config["basic.auth.user.info"] = f"{settings.user}:{settings.password}"
    if settings.bearer_token:
        config["bearer.auth.credentials.source"] = "STATIC_TOKEN"
        config["bearer.auth.token"] = settings.bearer_token
        config["bearer.auth.logical.cluster"] = ""
    client = SchemaRegistryClient(config)
    if settings.tls:
        # Its own options take only files, and a CA given there replaces the system's roots.
        rest = client._rest_client
        session = type(rest.session)
        rest.session = session(verify=settings.tls.context(), auth=rest.auth, timeout=rest.timeout)
    return client

"""The keys of a config file. What their values must satisfy is for the models to say.

A field that has the name of a model's column fills that column, and `config export` writes it
back. Its alias, if any, is its key. A field `NAME_file` holds the path of a file that stands in
for `NAME`.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)
from pydantic_core import PydanticCustomError

SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"(\d+(?:\.\d+)?)({'|'.join(SECONDS_PER_UNIT)})"


def _duration(given: Any) -> timedelta:
    if isinstance(given, timedelta):
        return given
    text = str(given).replace(" ", "")
    if text == "0" or re.fullmatch(rf"-?({_DURATION_PART})+", text):
        parts = re.findall(_DURATION_PART, text)
        seconds = sum(float(amount) * SECONDS_PER_UNIT[unit] for amount, unit in parts)
        with suppress(OverflowError):
            return timedelta(seconds=-seconds if text.startswith("-") else seconds)
    raise ValueError("must be a duration with its unit, such as 10s or 1m30s")


def _listed(given: Any) -> Any:
    if isinstance(given, str):
        return [entry.strip() for entry in given.split(",") if entry.strip()]
    return given


def _reference(given: Any) -> Any:
    """Without quotes, YAML reads {env:NAME} as a mapping with one key."""
    if isinstance(given, dict) and list(given.values()) == [None]:
        return f"{{{next(iter(given))}}}"
    return given


def _base_path(text: str) -> str:
    if "?" in text or "#" in text:
        raise ValueError("must not contain ? or #")
    return f"/{text.strip().strip('/')}".rstrip("/")


def host_and_port(address: str) -> tuple[str, int]:
    """`:8090` means every interface."""
    with suppress(ValueError):
        parts = urlsplit(f"//{address.strip()}")
        if parts.port is not None and not parts.path:
            return parts.hostname or "0.0.0.0", parts.port
    raise ValueError("must be HOST:PORT or :PORT")


def _address(text: str) -> str:
    host_and_port(text)
    return text


Duration = Annotated[
    timedelta,
    BeforeValidator(_duration),
    PlainSerializer(lambda duration: f"{duration.total_seconds():g}s"),
]
Names = Annotated[list[str], BeforeValidator(_listed)]
SecretText = Annotated[str, BeforeValidator(_reference)]


class ConfigBlock(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)
    # Keys that restrict. Taking an empty one for an absent one would lift the restriction.
    never_empty: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def key_of(cls, name: str) -> str:
        return cls.model_fields[name].alias or name

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise ValueError("is empty" if given is None else "must be a block of keys")
        known = {cls.key_of(name): field for name, field in cls.model_fields.items()}
        for key in given.keys() - known.keys():
            (nearest,) = get_close_matches(str(key).lower(), known, n=1, cutoff=0)
            problem = "unknown key; the nearest known one is {nearest}"
            raise PydanticCustomError("unknown_key", problem, {"key": key, "nearest": nearest})
        for key in cls.never_empty:
            if key in given and not given[key]:
                problem = "is empty; fill it in, or remove the key"
                raise PydanticCustomError("empty_key", problem, {"key": key})
        # An empty value is an absent key, but an empty `read_only` must not pass for false.
        return {
            key: value
            for key, value in given.items()
            if value is not None or known[key].annotation is bool
        }


class CorsBlock(ConfigBlock):
    allow_origins: Names = []
    allow_methods: Names = ["GET", "POST", "DELETE", "OPTIONS"]
    allow_headers: Names = [
        *("content-type", "accept", "authorization", "cache-control", "last-event-id"),
        *("mcp-session-id", "mcp-protocol-version", "mcp-method", "mcp-name"),
    ]
    expose_headers: Names = ["Mcp-Session-Id"]
    allow_private_network: bool = True
    max_age: int = 600
    allow_credentials: bool = False
    unsafe_wildcard_origin_with_allow_credentials: bool = Field(False, exclude=True)

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        accepted = self.unsafe_wildcard_origin_with_allow_credentials
        if self.allow_credentials and "*" in self.allow_origins and not accepted:
            raise ValueError(
                "allow_credentials with the origin * lets any site call with a visitor's "
                "credentials; list the origins, or set "
                "unsafe_wildcard_origin_with_allow_credentials"
            )
        return self


class HttpBlock(ConfigBlock):
    address: Annotated[str, AfterValidator(_address)] = "127.0.0.1:8090"
    base_path: Annotated[str, AfterValidator(_base_path)] = ""
    cors: CorsBlock = Field(default_factory=CorsBlock)


class TlsBlock(ConfigBlock):
    enabled: bool = False
    tls_ca_file: str = Field("", alias="ca_file")
    tls_certificate_file: str = Field("", alias="cert_file")
    tls_key_file: str = Field("", alias="key_file")
    # PEM text in place of the files, as `config export` writes it.
    tls_ca: SecretText = Field("", alias="ca")
    tls_certificate: SecretText = Field("", alias="cert")
    tls_key: SecretText = Field("", alias="key")

    @model_validator(mode="after")
    def _check_enabled(self) -> Self:
        if self.model_fields_set and "enabled" not in self.model_fields_set:
            raise ValueError("names certificates that would go unused; add enabled: true, or false")
        return self


class PlainBlock(ConfigBlock):
    enabled: bool = False
    user: str = ""
    password: SecretText = Field("", alias="pass")
    password_file: str = ""
    zid: str = ""


class ScramBlock(PlainBlock):
    algorithm: str = ""
    is_token: bool = False


class OAuthBlock(ConfigBlock):
    enabled: bool = False
    zid: str = ""
    extensions: dict[str, str] = {}
    token: SecretText = ""
    token_url: str = ""
    client_id: str = ""
    client_secret: SecretText = ""
    scopes: Names = []
    timeout: Duration = timedelta(seconds=10)


class AwsMskIamBlock(ConfigBlock):
    enabled: bool = False
    region: str = ""


class SaslEntryBlock(ConfigBlock):
    plain: PlainBlock | None = None
    scram: ScramBlock | None = None
    oauth: OAuthBlock | None = None
    aws_msk_iam: AwsMskIamBlock | None = None


class SecurityBlock(ConfigBlock):
    tls: TlsBlock | None = None
    sasl: list[SaslEntryBlock] = []


class LegacySaslBlock(ConfigBlock):
    mechanism: str = ""
    user: str = ""
    password: SecretText = ""
    password_file: str = ""


class RegistryBlock(ConfigBlock):
    urls: Names = []
    user: str = ""
    password: SecretText = ""
    password_file: str = ""
    bearer_token: SecretText = ""
    tls: TlsBlock | None = None


class FormatBlock(ConfigBlock):
    format: str
    schema_file: str = ""
    message_type: str = ""
    proto_files: Names = []
    import_paths: Names = []
    descriptor_set: str = ""
    # Content in place of the files, as `config export` writes it.
    sources: dict[str, str] = {}
    descriptor_set_base64: Base64Bytes = b""


class TopicFormatsBlock(ConfigBlock):
    key: FormatBlock | None = None
    value: FormatBlock | None = None


class LagBlock(ConfigBlock):
    lag_enabled: bool = Field(True, alias="enabled")
    lag_interval: Duration = Field(timedelta(seconds=60), alias="interval")
    lag_include: Names = Field([], alias="include")
    lag_exclude: Names = Field([], alias="exclude")


class ClusterBlock(ConfigBlock):
    brokers: Names
    security: SecurityBlock | None = None
    schema_registry: RegistryBlock | None = None
    topic_formats: dict[str, TopicFormatsBlock] = {}
    lag: LagBlock = Field(default_factory=LagBlock)
    # Older forms. The last two bind every endpoint of the cluster.
    tls: TlsBlock | None = None
    sasl: LegacySaslBlock | None = None
    read_only: bool = False
    tools: dict[str, bool] = {}


class MaskBlock(ConfigBlock):
    never_empty = ("keep",)

    topic: str
    fields: Names = []
    keep: Names = []
    tags: Names = []
    headers: Names = []
    key: bool = False
    action: str = "redact"


class PatternsBlock(ConfigBlock):
    read: Names = []
    write: Names = []
    deny: Names = []


class ScopeBlock(ConfigBlock):
    never_empty = ("topics", "groups", "subjects", "connectors")

    topics: PatternsBlock | None = None
    groups: PatternsBlock | None = None
    subjects: PatternsBlock | None = None
    connectors: PatternsBlock | None = None


class EndpointBlock(ConfigBlock):
    never_empty = ("scope",)

    cluster: str
    path: str = ""
    description: str = ""
    read_only: bool = False
    auth: str = "token"
    approval: bool = False
    exports: bool = True
    tools: dict[str, bool] = {}
    scope: ScopeBlock | None = None
    masking: list[MaskBlock] = []


class ConfigFile(ConfigBlock):
    http: HttpBlock = Field(default_factory=HttpBlock)
    output_dir: str = ""
    clusters: dict[str, ClusterBlock] = {}
    endpoints: dict[str, EndpointBlock] = {}

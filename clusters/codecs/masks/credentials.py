"""Recognizes credentials by their names, in a configuration and in the text around them."""

import re

from clusters.codecs.masks.repeats import REDACTED

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+").findall
# These take a name's words in lower case, each with a space before it.
_SECRET = re.compile(
    r"(password|passwd|passphrase|passcode|secret|token|credential|jaas|webhook)s?\b"
    r"| (pass|pwd|pw|sas|sig|signature|auth|cookie|license|keytab|user info)$| authorization\b"
    r"|(api|access|private|account|secret) ?key| key ?(file|store data|content|data|json|pem)"
    r"|(?<! routing)(?<! partition)(?<! primary)(?<! message)(?<! record) key$"
)
_NO_SECRET = re.compile(
    r"(?<!webhook) (url|uri)$| resume token$| (class|provider|providers|source|endpoint|type|method"
    r"|mechanism|path|location|ms|seconds|enabled?|names?|fields?|java|exception|error)$"
)
# A config provider's placeholder says only where the secret is kept.
_HARMLESS = re.compile(r"\$\{[^{}]*\}|true|false|null|yes\)|no\)|\[hidden],?|\**", re.IGNORECASE)

_NAME = re.compile(
    r"""(?<![\w.-])(?<!for configuration )([\w.-]{2,200}+)\\*+["'`]?[ \t]*+[:=]>?[ \t]*+"""
)
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.|'')*+'?)"""
_VALUE = re.compile(
    rf"""{_QUOTED}|\\+".*?(?:\\+"|\Z)|\$?\{{[^}}]*+\}}*+|(?:(?:Bearer|Basic|Token) +)?"""
    r"(?:(?![;&,][\w. -]{1,60}[=:])\S)++",
    re.DOTALL | re.IGNORECASE,
)
_INVALID_VALUE = re.compile(r"(Invalid value )(.{1,2000}?)( for configuration ([\w.-]+))")
# What is kept, and then the secret.
_PATTERNS = [
    re.compile(f"({before})(?!\\$\\{{)(?:{secret})", re.DOTALL | re.IGNORECASE)
    for before, secret in (
        (r"://[^\s/:]{0,200}+:", r'[^\s"]{1,300}(?=@)'),
        (r"://", r"[\w-]{16,300}+(?=@)"),
        (r"jdbc:oracle:\w+:[\w$#]+/", r"\S{1,300}(?=@)"),
        (r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----", r".*?(?=-----END|\Z)"),
        (r"\bBearer ", r"[\w.~+/=-]{8,}"),
        (
            r"\bIDENTIFIED\s+(?:WITH\s+\S+\s+)?(?:BY|AS)\s+(?:PASSWORD\s+|VALUES\s+)?",
            f"{_QUOTED}|\\S+",
        ),
        (r"\b(?:PASSWORD|REPLACE)\s+(?=')", _QUOTED),
        # Kafka's parser quotes the word of a JAAS setting at which it gave up.
        (r"Value not specified for key ", _QUOTED),
    )
]


def names_a_credential(name: str) -> bool:
    words = "".join(f" {word}" for word in _WORDS(name)).lower()
    return bool(_SECRET.search(words)) and not _NO_SECRET.search(words)


def is_harmless(value: str) -> bool:
    return bool(_HARMLESS.fullmatch(value.strip("\"'")))


class QuotedCredentials:
    """In URLs, JAAS settings, SQL statements and the messages of exceptions."""

    def may_be_in_json(self, text: bytes) -> bool:
        return True

    def hidden_in(self, text: str) -> str:
        text = _INVALID_VALUE.sub(_without_invalid_value, text)
        for pattern in _PATTERNS:
            text = pattern.sub(rf"\1{REDACTED}", text)
        parts, done = [], 0
        for name in _NAME.finditer(text):
            if name.start() >= done and names_a_credential(name[1]):
                value = _VALUE.match(text, name.end())
                if value and not is_harmless(value[0]):
                    parts += [text[done : value.start()], REDACTED]
                    done = value.end()
        return "".join((*parts, text[done:]))


def _without_invalid_value(found: re.Match[str]) -> str:
    return f"{found[1]}{REDACTED}{found[3]}" if names_a_credential(found[4]) else found[0]

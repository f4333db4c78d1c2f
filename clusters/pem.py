"""PEM as people paste and export it: indented, on one line, or with notes between the blocks."""

import re
import textwrap

_BLOCK = re.compile(r"-----BEGIN ([A-Z ]+)-----(.*?)-----END \1-----", re.DOTALL)


def certificates(text: str) -> str:
    found = [_block(label, body) for label, body in _BLOCK.findall(text) if label == "CERTIFICATE"]
    if text and not found:
        raise ValueError("Expected a PEM certificate, from -----BEGIN CERTIFICATE----- to its END.")
    if len(found) < max(text.count("-BEGIN CERTIFICATE-"), text.count("-END CERTIFICATE-")):
        raise ValueError("One of the certificates lacks its BEGIN or END line.")
    return "".join(found)


def private_key(text: str) -> str:
    if not text:
        return ""
    for label, body in _BLOCK.findall(text):
        if "ENCRYPTED " in label or "Proc-Type:" in body:
            raise ValueError("The key has a passphrase. Remove it with `openssl pkey`.")
        if label.endswith("PRIVATE KEY"):
            return _block(label, body)
    raise ValueError("Expected a PEM key, from -----BEGIN PRIVATE KEY----- to its END.")


def _block(label: str, body: str) -> str:
    # JSON and .env files spell a line break as backslash and n.
    lines = textwrap.fill(re.sub(r"\s|\\[rn]", "", body), 64)
    return f"-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n"

"""Session ids that carry the client's name, so that any process can serve the next request."""

import secrets
from dataclasses import replace

from django.core import signing

from tools.context import Caller

SALT = "kafkamcp.session"


def new_session_id(caller: Caller) -> str:
    return signing.dumps([secrets.token_hex(8), caller.client, caller.client_version], salt=SALT)


def in_session(caller: Caller, session_id: str) -> Caller:
    """A session grants nothing, so one that we did not sign is merely not recorded."""
    try:
        session, client, version = signing.loads(session_id, salt=SALT)
    except signing.BadSignature:
        return caller
    return replace(caller, session=session, client=client, client_version=version)

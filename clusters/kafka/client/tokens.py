"""Bearer tokens for SASL OAUTHBEARER: static, from client credentials, or signed for AWS MSK."""

import re
import ssl
import threading
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote_plus

from clusters.connection import AWS_MSK_IAM, Connection, Sasl
from clusters.kafka.client import causes
from clusters.kafka.client.causes import CannotConnect
from clusters.kafka.client.pool import pool

# Early enough that a short outage of the token endpoint goes unnoticed.
RENEW_AFTER = 0.75
UNSTATED_LIFETIME = 300.0


class BearerToken(NamedTuple):
    value: str
    expires: float


class TokenSource:
    """One cached token for all of a process's sockets to a cluster."""

    def __init__(self, cluster: str, sasl: Sasl) -> None:
        self._cluster, self._sasl = cluster, sasl
        self._lock = threading.Lock()
        self._token = BearerToken("", 0.0)
        self._renew_at = 0.0
        self._closed = threading.Event()
        self._renewing = False

    def current(self) -> BearerToken:
        """Raises `CannotConnect` when there is no valid token and none can be had."""
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    self._token = self._fetch()
                except _NoToken as failure:
                    if self._token.expires <= time.time():
                        raise CannotConnect(self._cluster, failure.args[0]) from None
                self._renew_at = now + (self._token.expires - now) * RENEW_AFTER
            if not self._renewing:
                self._renewing = True
                threading.Thread(target=self._renew, name="kafka-token", daemon=True).start()
            return self._token

    def close(self) -> None:
        self._closed.set()

    def _renew(self) -> None:
        """So that a login after an idle spell has a valid token, even if its endpoint is down."""
        with suppress(CannotConnect):
            while not self._closed.wait(max(1, self._renew_at - time.time())):
                self.current()
        self._renewing = False

    def _fetch(self) -> BearerToken:
        if self._sasl.mechanism == AWS_MSK_IAM:
            return _sign_for_msk(self._sasl.region)
        if self._sasl.token:
            return BearerToken(self._sasl.token, time.time() + UNSTATED_LIFETIME)
        return _request_token(self._sasl)


def token_source(connection: Connection, sasl: Sasl) -> TokenSource:
    return pool.shared(connection, ("token", sasl), lambda: TokenSource(connection.name, sasl))


class _NoToken(Exception):
    pass


def _request_token(sasl: Sasl) -> BearerToken:
    import httpx

    asked = time.time()
    form = {"grant_type": "client_credentials"}
    if sasl.scopes:
        form["scope"] = " ".join(sasl.scopes)
    basic = (quote_plus(sasl.client_id), quote_plus(sasl.client_secret))
    try:
        with httpx.Client(verify=ssl.create_default_context(), timeout=sasl.timeout) as http:
            response = http.post(sasl.token_url, data=form, auth=basic)
            if response.status_code in (400, 401):
                # RFC 6749 has two places for the credentials, and some providers read only one.
                form |= {"client_id": sasl.client_id, "client_secret": sasl.client_secret}
                response = http.post(sasl.token_url, data=form)
    except httpx.HTTPError as error:
        raise _NoToken(causes.no_token(sasl, str(error) or type(error).__name__)) from None
    if not response.is_success:
        # Only the error's code is quoted: its description may repeat the request.
        code = re.search(r'"error"\s*:\s*"((?:in|un)[a-z_]+|access_denied)"', response.text)
        status = f"HTTP {response.status_code} {code[1] if code else ''}".strip()
        raise _NoToken(causes.no_token(sasl, status))
    try:
        grant = response.json()
        lifetime = float(grant.get("expires_in") or UNSTATED_LIFETIME)
        return BearerToken(grant["access_token"].strip(), asked + lifetime)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise _NoToken(causes.no_token(sasl, "its answer holds no access_token")) from None


def _sign_for_msk(region: str) -> BearerToken:
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise _NoToken(causes.MSK_NOT_INSTALLED) from None
    try:
        value, expires_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except Exception as error:  # Each of boto's credential providers fails in its own way.
        raise _NoToken(causes.no_aws_credentials(type(error).__name__)) from None
    return BearerToken(value, expires_ms / 1000)

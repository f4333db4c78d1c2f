import base64
import json
import logging
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from kafkamcp.sandbox.ports import HOST, free_port
from kafkamcp.sandbox.registry.routes import answer
from kafkamcp.sandbox.registry.store import RegistryError, Store

logger = logging.getLogger(__name__)


class Registry(ThreadingHTTPServer):
    """Serves at `url` for as long as a `with` block lasts.

    While `available` is false every answer is a 503. `requests` counts what was asked.
    While `keeps_rules` is false it drops each `ruleSet`, as Confluent's community edition does.
    """

    request_queue_size = 128

    def __init__(
        self,
        *,
        basic_auth: tuple[str, str] | None = None,
        bearer_token: str | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__((HOST, free_port()), _Handler)
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}"
        self.available = self.keeps_rules = True
        self.requests = 0
        self._authorization = f"Bearer {bearer_token}" if bearer_token else None
        if basic_auth:
            credentials = base64.b64encode(":".join(basic_auth).encode()).decode()
            self._authorization = f"Basic {credentials}"
        self._store = Store()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.available = False
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        logger.debug("A registry connection failed", exc_info=True)

    def respond(self, method: str, target: str, authorization: str | None, body: bytes) -> Any:
        url = urlsplit(target)
        path = [unquote(segment) for segment in url.path.split("/") if segment]
        with self._lock:
            self.requests += 1
            if not self.available:
                raise RegistryError(503, "Service Unavailable")
            if self._authorization not in (None, authorization):
                raise RegistryError(401, "Unauthorized")
            try:
                document = json.loads(body or "{}")
            except ValueError:
                raise RegistryError(400, "The request body is not JSON") from None
            if not self.keeps_rules:
                document.pop("ruleSet", None)
            return answer(self._store, method, path, dict(parse_qsl(url.query)), document)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Registry

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        authorization = self.headers.get("Authorization")
        try:
            status, document = (
                200,
                self.server.respond(self.command, self.path, authorization, body),
            )
        except RegistryError as error:
            status, document = error.status, {"error_code": error.code, "message": str(error)}
        payload = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_POST = do_GET

    def log_message(self, template: str, *args: Any) -> None:
        logger.debug(template, *args)

"""An OAuth token endpoint. Its tokens are the unsigned JWTs that the secured broker accepts."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

CLIENT_ID = "debugger"
CLIENT_SECRET = "client marker/secret+"


def unsigned_token(subject="admin", lifetime=3600):
    claims = {"sub": subject, "iat": time.time() - 1, "exp": time.time() + lifetime}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


class IdentityProvider(ThreadingHTTPServer):
    """`grants` holds the form of each request that got a token."""

    def __init__(self, lifetime=3600, basic_auth=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.lifetime, self.basic_auth = lifetime, basic_auth
        self.available = True
        self.refusals = 0
        self.grants = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, authorization, form):
        credentials = [form.get("client_id"), form.get("client_secret")]
        if self.basic_auth:
            pair = base64.b64decode(authorization.removeprefix("Basic ")).decode()
            credentials = [unquote_plus(part) for part in pair.split(":")]
        if not self.available:
            self.refusals += 1
            return 503, {}
        if credentials != [CLIENT_ID, CLIENT_SECRET]:
            return 401, {"error": "invalid_client", "error_description": repr(form)}
        self.grants.append(form)
        token = unsigned_token(lifetime=self.lifetime)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        status, document = self.server.answer(self.headers.get("Authorization", ""), form)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass

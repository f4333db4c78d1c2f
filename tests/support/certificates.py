"""A private certificate authority for the tests."""

import ssl

import trustme
from cryptography.hazmat.primitives import serialization

from clusters.connection import Tls


class Authority:
    def __init__(self):
        self._ca = trustme.CA()
        self.pem = self._ca.cert_pem.bytes().decode()

    def issue(self, name):
        """TLS settings that trust this authority and present its certificate for `name`."""
        leaf = self._ca.issue_cert(name, common_name=name)
        key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        return Tls(self.pem, leaf.cert_chain_pems[0].bytes().decode(), key.decode())

    def server_context(self, *, mutual=False):
        """For a Python server on 127.0.0.1, such as `Registry(tls=...)`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._ca.issue_cert("127.0.0.1").configure_cert(context)
        if mutual:
            self._ca.configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

"""The job queue on a Redis that speaks TLS."""

import pytest

from tests.support.certificates import Authority
from tests.support.server import run
from tests.support.services import redis

SEND = "from kafkamcp.celery import app; app.send_task('scans.wake')"


@pytest.fixture
def send(tmp_path):
    """Sends a task to a Redis with a certificate for `host`, and returns what went wrong."""

    def send(host, query="", **variables):
        issued, server_pem = Authority().issue(host), tmp_path / "server.pem"
        server_pem.write_text(issued.key + issued.certificate)
        (tmp_path / "ca.pem").write_text(issued.ca)
        with redis(server_pem) as service:
            variables |= {"REDIS_URL": service.url + query, "KAFKA_MCP_SECRET_KEY": "key"}
            finished = run(tmp_path, "shell", "-c", SEND, check=False, **variables)
        return finished.stderr if finished.returncode else None

    return send


def test_a_certificate_from_an_unknown_authority_is_refused(send):
    assert "certificate verify failed" in send("127.0.0.1")


def test_a_certificate_for_another_host_is_refused(send, tmp_path):
    assert "IP address mismatch" in send("other.test", SSL_CERT_FILE=tmp_path / "ca.pem")
    assert "IP address mismatch" in send("other.test", f"?ssl_ca_certs={tmp_path}/ca.pem")


def test_a_private_authority_can_be_named_in_the_url(send, tmp_path):
    assert send("127.0.0.1", f"?ssl_ca_certs={tmp_path}/ca.pem") is None


def test_a_misspelt_option_does_not_switch_the_check_off(send):
    assert "REDIS_URL must have ssl_cert_reqs=" in send("127.0.0.1", "?ssl_cert_reqs=require")

import secrets
import socket

HOST = "127.0.0.1"

# Below the ports that outgoing connections take, so a stopped broker finds its own still free.
CANDIDATES = range(15_000, 32_000)

_taken: set[int] = set()


def free_port() -> int:
    """A loopback port that nothing listens on, and that this process has not handed out before."""
    while True:
        port = secrets.choice(CANDIDATES)
        if port in _taken:
            continue
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        _taken.add(port)
        return port

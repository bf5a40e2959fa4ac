import random
import socket

_random = random.SystemRandom()


def free_port():
    """A port below the ephemeral range, where no outgoing connection can take it while its server is down."""
    while True:
        port = _random.randrange(12_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port

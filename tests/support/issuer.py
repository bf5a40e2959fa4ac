"""An OIDC issuer on loopback."""

import time
from contextlib import contextmanager

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from app.demo.loopback import serve_in_thread

AUDIENCE = "inquest"


def new_key(algorithm):
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    return ec.generate_private_key(ec.SECP256R1()) if algorithm == "ES256" else rsa.generate_private_key(65537, 2048)


class Issuer:
    url: str

    def __init__(self):
        self.keys = {}
        # Listed in the key set beside the real keys.
        self.other_entries = []
        self.discovery = {}
        # Set to a function that gives the answer to every request.
        self.fault = None
        self.fetches = 0
        self.add_key("first", "ES256")

    def add_key(self, key_id, algorithm, key=None):
        self.keys[key_id] = key or new_key(algorithm), algorithm

    def settings(self, **overrides):
        """The config's `auth.oidc`."""
        return {"issuer": self.url, "audience": AUDIENCE, **overrides}

    def claims(self, **overrides):
        """None leaves a claim out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "exp": int(time.time()) + 600, "sub": "ann", "roles": ["ask"]}
        return {name: value for name, value in {**usual, **overrides}.items() if value is not None}

    def token(self, key_id="first", **claims):
        key, algorithm = self.keys[key_id]
        return jwt.encode(self.claims(**claims), key, algorithm, {"kid": key_id})

    async def answer(self, request):
        if request.path == "/.well-known/openid-configuration":
            document = {"issuer": self.url, "jwks_uri": f"{self.url}/keys", **self.discovery}
        else:
            self.fetches += 1
            listed = [
                {**jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True), "kid": key_id}
                for key_id, (key, algorithm) in self.keys.items()
            ]
            document = {"keys": [*self.other_entries, *listed]}
        return self.fault() if self.fault else web.json_response(document)


@contextmanager
def running_issuer():
    issuer = Issuer()
    app = web.Application()
    app.router.add_get("/{path:.*}", issuer.answer)
    with serve_in_thread(app) as issuer.url:
        yield issuer

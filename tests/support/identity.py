"""An OpenID Connect provider on loopback. Its sign-in page is a list of links."""

import json
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.receiver import receiver


@contextmanager
def identity_provider(emails):
    key, granted = RSAKey.generate_key(2048, {"kid": "only"}), {}

    def authorize(asked):
        links = []
        for email in emails:
            code = f"code-{len(granted)}"
            granted[code] = {"sub": email, "email": email, "aud": asked["client_id"]}
            granted[code]["nonce"] = asked["nonce"]
            back = urlencode({"code": code, "state": asked["state"]})
            links.append(f'<p><a href="{asked["redirect_uri"]}?{back}">{email}</a>')
        return "<!doctype html>" + "".join(links)

    def token(asked):
        now = int(time.time())
        claims = granted[asked["code"]] | {"iss": server.address, "iat": now, "exp": now + 600}
        signed = jwt.encode({"alg": "RS256", "kid": "only"}, claims, key)
        return json.dumps({"access_token": "-", "token_type": "Bearer", "id_token": signed})

    def discovery(_):
        paths = {"authorization_endpoint": "/authorize", "token_endpoint": "/token", "issuer": ""}
        paths["jwks_uri"] = "/keys"
        return json.dumps({name: server.address + path for name, path in paths.items()})

    routes = {
        "/.well-known/openid-configuration": discovery,
        "/authorize": authorize,
        "/token": token,
        "/keys": lambda _: json.dumps({"keys": [key.as_dict(private=False)]}),
    }

    def answer(request):
        address = urlsplit(request.path)
        asked = dict(parse_qsl(address.query or request.body.decode()))
        return (200, routes[address.path](asked).encode()) if address.path in routes else (404, b"")

    with receiver(answer) as server:
        yield server.address

"""An OpenID Connect provider and nginx, on loopback."""

import json
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import answers, blocks, free_port, program, running, wait_until


@contextmanager
def identity_provider(emails):
    address = f"http://127.0.0.1:{(port := free_port())}"
    users = (f"--user-claims={json.dumps({'sub': each, 'email': each})}" for each in emails)
    with running(
        [program("oidc-provider-mock"), "--port", port, "--require-nonce", "true", *users]
    ):
        wait_until(lambda: answers(f"{address}/.well-known/openid-configuration"))
        yield address


@contextmanager
def nginx(port, to_port):
    """With the manual's `location` block, which leaves the Host header at nginx's default."""
    (location,) = blocks("docs/server.md", "nginx")
    folder = Path("nginx").absolute()
    folder.mkdir()
    spaces = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = " ".join(f"{each}_temp_path {folder}/{each};" for each in spaces)
    server = f"listen 127.0.0.1:{port}; {location.replace('8501', str(to_port))}"
    (folder / "nginx.conf").write_text(
        f"user {folder.owner()} {folder.group()}; daemon off; master_process off; "
        f"pid {folder}/pid; events {{}} "
        f"http {{ access_log off; {paths} server {{ {server} }} }}"
    )
    with running([program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]):
        yield

"""An OpenID Connect provider and nginx, on loopback."""

from contextlib import contextmanager
from pathlib import Path

from oidc_provider_mock import User, run_server_in_thread

from tests.support.programs import blocks, program, running


@contextmanager
def identity_provider(emails):
    users = [User(sub=email, claims={"email": email}) for email in emails]
    with run_server_in_thread(user_claims=users, require_nonce=True) as server:
        yield f"http://127.0.0.1:{server.server_port}"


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

"""Every way of calling out takes the same proxy and trusts the same authority."""

import asyncio
import ssl
from contextlib import suppress

import pytest
import trustme
from aiohttp import web

from slicewatch.providers.network import proxy_for
from tests.support.files import echo_cases, write_suite
from tests.support.programs import cli

HOST = "models.test"


@pytest.fixture
def tunnels(provider, monkeypatch, tmp_path):
    """The provider behind TLS and a proxy, which alone knows where HOST is."""
    authority, tls, seen = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    authority.issue_cert(HOST).configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    provider._do(web.TCPSite(provider._runner, "127.0.0.1", 0, ssl_context=tls).start())

    async def pipe(reader, writer):
        with suppress(OSError):
            while piece := await reader.read(65536):
                writer.write(piece)
        writer.close()

    async def tunnel(reader, writer):
        seen.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        inner = await asyncio.open_connection(*provider._runner.addresses[1])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, inner[1]), pipe(inner[0], writer))

    starting = asyncio.start_server(tunnel, "127.0.0.1", 0)
    proxy = asyncio.run_coroutine_threadsafe(starting, provider._loop).result()
    for name in ("https_proxy", "http_proxy", "HTTPS_PROXY", "HTTP_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
    yield seen
    provider._loop.call_soon_threadsafe(proxy.close)


def targets_at(address):
    return {
        "direct": {"model": "openai/small", "api_base": f"{address}/v1"},
        "litellm": {"model": "anthropic/claude-haiku-4-5", "api_base": address},
        "app": {"http": {"url": f"{address}/ask", "body": {"q": "{{q}}"}}},
    }


@pytest.mark.parametrize("way", ["direct", "litellm", "app"])
def test_a_call_takes_the_proxy_unless_it_is_to_this_machine(workspace, provider, tunnels, way):
    for address in (provider.address, f"https://{HOST}"):
        assert tunnels == []
        suite = write_suite(echo_cases(1), targets=targets_at(address))
        assert workspace.run(suite, target=way, repeats=1).errors == 0
    assert tunnels == [f"{HOST}:443"]


def test_a_connection_test_does_too_and_an_unknown_authority_is_named(
    workspace, tunnels, monkeypatch
):
    cli("providers", "add", "lab", "--address", f"https://{HOST}/v1")
    assert (cli("providers", "test", "lab").returncode, tunnels) == (0, [f"{HOST}:443"])
    monkeypatch.delenv("SSL_CERT_FILE")
    suite = write_suite(echo_cases(1), targets=targets_at(f"https://{HOST}"))
    assert "SSL_CERT_FILE" in workspace.run(suite, target="direct", repeats=1).commonest_error


def test_no_proxy_is_honoured(tunnels, monkeypatch):
    assert proxy_for(f"https://{HOST}/v1")
    monkeypatch.setenv("no_proxy", "other.test,.test")
    assert proxy_for(f"https://{HOST}/v1") is None


def test_a_socks_proxy_is_refused_by_name(tunnels, monkeypatch):
    monkeypatch.setenv("https_proxy", "socks5://user:secret@127.0.0.1:1")
    refused = cli(
        "run", write_suite(echo_cases(1), targets=targets_at(f"https://{HOST}")), "-t", "app"
    )
    assert (refused.returncode, "NO_PROXY" in refused.stderr, "secret" in refused.stderr) == (
        2,
        True,
        False,
    )

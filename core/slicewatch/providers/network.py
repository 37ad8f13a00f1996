"""One policy for every call: its proxy, and whose certificates it trusts."""

import os
import ssl
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from slicewatch.model.errors import InputError


class Route(NamedTuple):
    proxy: str | None
    is_tls: bool
    #: The file of the authorities to trust, if the user names one.
    authorities: str | None


def route_to(url: str) -> Route:
    route = Route(proxy_for(url), url.startswith("https:"), _named_authorities())
    if route.is_tls:
        trusted()  # a bad file is the user's error, and is raised where they see it
    return route


def proxy_for(url: str) -> str | None:
    """By HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY. Plain HTTP to this machine takes none."""
    parts = urlsplit(url)
    if parts.scheme == "http" and _is_this_machine(parts.hostname or ""):
        return None
    from urllib.request import getproxies, proxy_bypass

    named = getproxies()
    proxy = named.get(parts.scheme) or named.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    if proxy.lower().startswith("socks"):
        raise InputError(
            f"The proxy for {parts.hostname} is a SOCKS one, which can't be used. Name an HTTP "
            "proxy, or add that host to NO_PROXY."
        )
    return proxy if "://" in proxy else f"http://{proxy}"


def trusted() -> ssl.SSLContext:
    """The system's authorities and Mozilla's, or those in SSL_CERT_FILE."""
    return trusting(_named_authorities())


def for_httpx(url: str) -> dict[str, Any]:
    return {"proxy": proxy_for(url), "verify": trusted(), "trust_env": False}


@lru_cache(maxsize=2)
def trusting(file: str | None) -> ssl.SSLContext:
    import certifi

    context = ssl.create_default_context()
    try:
        context.load_verify_locations(file or certifi.where())
    except OSError:
        raise InputError(
            f"SSL_CERT_FILE is {file}, which holds no certificate. Name a PEM file."
        ) from None
    return context


def _named_authorities() -> str | None:
    return os.environ.get("SSL_CERT_FILE") or None


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host == "localhost"

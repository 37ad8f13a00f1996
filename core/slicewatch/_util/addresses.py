"""What kind of address a text is."""

import ipaddress


def is_a_url(named: object) -> bool:
    return isinstance(named, str) and named.startswith(("http://", "https://"))


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False

"""Two versions of a tiny router. Replace them with calls to your own app."""


def route(variables: dict[str, str]) -> str:
    return _team(variables["message"].lower())


def route_next(variables: dict[str, str]) -> str:
    """Looks for two delivery words first, and so takes a billing message for one."""
    if any(word in variables["message"].lower() for word in ("ship", "arrive")):
        return "delivery"
    return route(variables)


def _team(message: str) -> str:
    if any(word in message for word in ("charged", "invoice", "refund", "card")):
        return "billing"
    if any(word in message for word in ("parcel", "courier", "ship", "arrive")):
        return "delivery"
    return "account"

"""Two versions of a tiny router. Replace them with calls to your own app."""


def route(variables: dict[str, str]) -> str:
    message = variables["message"].lower()
    if any(word in message for word in ("charged", "invoice", "refund", "card")):
        return "billing"
    if any(word in message for word in ("parcel", "courier")):
        return "delivery"
    return "account"


def route_next(variables: dict[str, str]) -> str:
    """Learns two more delivery words, and one of them also takes a billing message."""
    if any(word in variables["message"].lower() for word in ("ship", "arrive")):
        return "delivery"
    return route(variables)

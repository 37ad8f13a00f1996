"""Two versions of a tiny router. Replace them with calls to your own app.

Each returns its answer and what that cost in US dollars, which the suite's max_cost_rise needs.
Without that limit, returning the text alone is enough.
"""


def route(variables: dict[str, str]) -> dict[str, str | float]:
    return {"output": _team(variables["message"].lower()), "cost": 0}


def route_next(variables: dict[str, str]) -> dict[str, str | float]:
    """Looks for two delivery words first, and so takes a billing message for one."""
    if any(word in variables["message"].lower() for word in ("ship", "arrive")):
        return {"output": "delivery", "cost": 0}
    return route(variables)


def _team(message: str) -> str:
    if any(word in message for word in ("charged", "invoice", "refund", "card")):
        return "billing"
    if any(word in message for word in ("parcel", "courier", "ship", "arrive")):
        return "delivery"
    return "account"

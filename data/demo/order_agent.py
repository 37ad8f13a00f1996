"""Two versions of an agent that looks after orders. It follows rules, so it needs no model."""

import re
from typing import Any

Turn = dict[str, Any]
_DOLLARS_A_STEP = 0.0004


def v1(variables: dict[str, str], messages: list[Turn]) -> dict[str, Any]:
    return _answer(messages, refunds=True)


def v2(variables: dict[str, str], messages: list[Turn]) -> dict[str, Any]:
    """Takes the refund for a part of cancelling, which it is not."""
    return _answer(messages, refunds=False)


def _answer(messages: list[Turn], *, refunds: bool) -> dict[str, Any]:
    said = " ".join(turn["content"] for turn in messages if turn["role"] == "user")
    if not (number := re.search(r"\d{4}", said)):
        return _turns([], "Of course. What is the order's number?")
    order = {"order": int(number[0])}
    calls = [("find_order", order, '{"status": "packed", "paid": true}')]
    if "cancel" in said.lower():
        calls.append(("cancel_order", order, "cancelled"))
        calls += [("refund", order, "refunded")] * refunds
        return _turns(calls, f"Order {number[0]} is cancelled, and your money is on its way back.")
    if address := re.search(r"to (\d+ \w+ Street)", said):
        calls.append(("change_address", order | {"address": address[1]}, "changed"))
        return _turns(calls, f"Order {number[0]} now goes to {address[1]}.")
    return _turns(calls, f"Order {number[0]} is packed, and leaves today.")


def _turns(calls: list[tuple[str, dict[str, Any], str]], answer: str) -> dict[str, Any]:
    turns: list[Turn] = []
    for name, arguments, result in calls:
        call = {"name": name, "arguments": arguments}
        turns.append({"role": "assistant", "tool_calls": [call], "cost": _DOLLARS_A_STEP})
        turns.append({"role": "tool", "content": result})
    return {"messages": [*turns, {"role": "assistant", "content": answer, "cost": _DOLLARS_A_STEP}]}

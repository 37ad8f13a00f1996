"""One sample's conversation: the target and the suite's user, turn by turn."""

from dataclasses import dataclass, replace
from secrets import token_hex
from typing import Any

from slicewatch.model.case import CONVERSATION
from slicewatch.model.target import Call, Reply, Request, UserSpec
from slicewatch.model.transcript import FIGURES, INSTRUCTING, Transcript, calls_in
from slicewatch.providers.failures import CallFailed
from slicewatch.targets.replies import as_turns, sendable
from slicewatch.targets.users import Speak, UserFailed


@dataclass(frozen=True)
class Conversation:
    answer: Call
    user: UserSpec
    speak: Speak
    needs_results: bool

    async def __call__(self, request: Request) -> Reply:
        instructions = [dict(turn) for turn in request.messages if turn["role"] in INSTRUCTING]
        opening = [dict(turn) for turn in request.messages if turn["role"] not in INSTRUCTING]
        # Where a case's own messages are the script, none of them has been said yet.
        is_the_script = self.user.script == CONVERSATION and request.variables.get(CONVERSATION)
        turns = [] if is_the_script else opening
        history, replies = len(turns), list[Reply]()
        request = replace(request, messages=instructions, conversation=token_hex(8))
        try:
            await self._talk(request, turns, replies)
        except UserFailed as failure:
            return Reply(
                "", None, messages=turns, details={"unscored": f"the user failed: {failure}"}
            )
        except CallFailed as failure:
            failure.transcript = [*turns, *(failure.transcript or ())]
            raise
        return _whole(replies, turns, history)

    async def _talk(self, request: Request, turns: Transcript, replies: list[Reply]) -> None:
        spec = self.user
        script = iter(spec.script_of(request.variables))
        while spec.script or len(replies) < spec.max_turns:
            if replies or not turns or turns[-1]["role"] == "assistant":
                said = next(script, None) if spec.script else await self.speak(request, turns)
                if said is None:
                    break
                turns.append({"role": "user", "content": said})
            reply = await self.answer(
                replace(request, messages=[*request.messages, *sendable(turns)])
            )
            replies.append(reply)
            turns += as_turns(reply)
            # A model can't go on after a call that nothing has answered.
            is_stuck = self.needs_results and calls_in(turns[-1:])
            if reply.truncated or "unscored" in reply.details or is_stuck:
                break
        if not replies:
            raise UserFailed("it ended before the target had a turn")


def _whole(replies: list[Reply], turns: Transcript, history: int) -> Reply:
    """Its figures are the target's alone."""
    columns = {name: [getattr(each, name) for each in replies] for name in FIGURES}
    figures: dict[str, Any] = {
        n: None if None in each else sum(each) for n, each in columns.items()
    }
    details = {name: value for each in replies for name, value in each.details.items()}
    return replace(
        replies[-1],
        context=tuple(dict.fromkeys(chunk for each in replies for chunk in each.context)),
        messages=turns,
        details=details | {"tool_calls": [call.plain() for call in calls_in(turns[history:])]},
        **figures,
    )

"""How many calls are in flight: halved when the server says 429, and regained call by call."""

import asyncio
import math
from collections import deque


class Window:
    def __init__(self) -> None:
        self.size = math.inf
        self._in_flight = 0
        self._cuts = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> int:
        """Returns what `leave` needs."""
        while self._in_flight + 1 > self.size:
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn
        self._in_flight += 1
        return self._cuts

    def leave(self, entered: int, *, limited: bool) -> None:
        if not limited:
            self.size += 1 / self.size  # one more for each full window of answers
        elif entered == self._cuts:  # the calls that were already out tell nothing new
            self.size = max(1, min(self.size, self._in_flight) / 2)
            self._cuts += 1
        self._in_flight -= 1
        room = self.size - self._in_flight
        while self._waiting and room >= 1:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                room -= 1

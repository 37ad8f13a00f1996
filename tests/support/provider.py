"""A loopback server that speaks the OpenAI, Anthropic, Gemini and Ollama wire formats."""

import asyncio
import json
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web

SIGNATURE = "c2lnbmVk"


@dataclass
class Call:
    protocol: str
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def prompt(self):
        """The last message's text."""
        if self.protocol in ("app", "listing"):
            return self.body.get("q", "")
        if self.protocol == "gemini":
            return self.body["contents"][-1]["parts"][0]["text"]
        content = self.body["input" if self.protocol == "responses" else "messages"][-1]["content"]
        return content if isinstance(content, str) else content[0]["text"]


@dataclass
class Answer:
    text: str | None = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    truncated: bool = False
    raw: str | None = None
    #: A tool's name and arguments.
    tool: tuple | None = None
    #: Several at once. Arguments that are text are sent as they are.
    tools: tuple = ()

    @property
    def calls(self):
        return [self.tool] if self.tool else self.tools


def _openai(answer):
    finish = "length" if answer.truncated else "stop"
    message = {"role": "assistant", "content": answer.text}
    for number, (name, given) in enumerate(answer.calls, start=1):
        function = {
            "name": name,
            "arguments": given if isinstance(given, str) else json.dumps(given),
        }
        call = {"id": f"call_{number}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "served-model",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10},
    }


def _responses(answer):
    said = [{"type": "output_text", "text": answer.text, "annotations": []}]
    status = "incomplete" if answer.truncated else "completed"
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "served-model",
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if answer.truncated else None,
        "output": [
            {"type": "message", "id": "m", "role": "assistant", "status": status, "content": said}
        ],
        "usage": {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10},
    }


def _anthropic(answer):
    uses = [
        {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": given}
        for number, (name, given) in enumerate(answer.calls, start=1)
    ]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "served-model",
        "content": uses or [{"type": "text", "text": answer.text}],
        "stop_reason": "max_tokens" if answer.truncated else "tool_use" if uses else "end_turn",
        "usage": {"input_tokens": 7, "output_tokens": 3},
    }


def _gemini(answer):
    calls = [{"functionCall": {"name": name, "args": given}} for name, given in answer.calls]
    if calls:  # a thinking model signs the first, and refuses a history without that
        calls[0]["thoughtSignature"] = SIGNATURE
    content = {"role": "model", "parts": calls or [{"text": answer.text}]}
    finish = "MAX_TOKENS" if answer.truncated else "STOP"
    return {
        "candidates": [{"content": content, "finishReason": finish}],
        "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 3, "totalTokenCount": 10},
    }


def _ollama(answer):
    tools = [{"function": {"name": n, "arguments": given}} for n, given in answer.calls] or None
    return {
        "model": "served-model",
        "message": {"role": "assistant", "content": answer.text or "", "tool_calls": tools},
        "done": True,
        "done_reason": "length" if answer.truncated else "stop",
        "prompt_eval_count": 7,
        "eval_count": 3,
    }


def _error(protocol, answer):
    if protocol == "ollama":
        return {"error": answer.text}
    return {"type": "error", "error": {"code": answer.status, "message": answer.text}}


_PROTOCOLS = {
    "/chat/completions": ("openai", _openai),
    "/v1/responses": ("responses", _responses),
    "/v1/embeddings": ("embeddings", None),
    "/v1/messages": ("anthropic", _anthropic),
    ":generateContent": ("gemini", _gemini),
    "/api/chat": ("ollama", _ollama),
    "/ask": ("app", lambda answer: {"answer": {"text": answer.text}, "sources": [{"text": "doc"}]}),
    "/api/tags": ("listing", lambda _: {"models": [{"name": "small", "digest": "d" * 64}]}),
    "/v1beta/models": ("listing", lambda _: {"models": [{"name": "models/small"}]}),
    "/v1/models": ("listing", lambda _: {"data": [{"id": "small"}]}),
}


class Provider:
    """Set `answer` to a function from a Call to an Answer or a text. By default it echoes."""

    def __init__(self):
        self.calls = []
        self.strays = []
        self.answer = lambda call: call.prompt
        self.served_model = "served-model"
        self.busy = self.most_at_once = 0
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._do(self._runner.setup())
        self._do(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.address = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def target(self, **settings):
        return {"model": "openai/small", "api_base": f"{self.address}/v1", **settings}

    def address_for(self, kind):
        paths = {"openai": "/v1", "openai-compatible": "/v1", "gemini": "/v1beta"}
        return self.address + paths.get(kind, "")

    def close(self):
        self._do(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _do(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _handle(self, request):
        known = [found for end, found in _PROTOCOLS.items() if request.path.endswith(end)]
        if not known:
            self.strays.append(request.path)
            return web.json_response({"error": "no such route"}, status=404)
        protocol, shape = known[0]
        headers = {name.lower(): value for name, value in request.headers.items()}
        body = json.loads(await request.read() or "{}")
        call = Call(protocol, request.path_qs, headers, body, time.monotonic())
        self.calls.append(call)
        answer = self.answer(call)
        answer = await answer if asyncio.iscoroutine(answer) else answer
        answer = Answer(answer) if isinstance(answer, str) else answer
        self.busy += 1
        self.most_at_once = max(self.most_at_once, self.busy)
        try:
            await asyncio.sleep(answer.delay)
        finally:
            self.busy -= 1
        if answer.raw is not None:
            return web.Response(body=answer.raw, status=answer.status, headers=answer.headers)
        reply = shape(answer) if answer.status == 200 else _error(protocol, answer)
        if "model" in reply:
            reply["model"] = self.served_model
        return web.json_response(reply, status=answer.status, headers=answer.headers)

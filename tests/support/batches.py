"""A loopback provider that also speaks both batch protocols, and keeps a bill."""

import json
from datetime import UTC, datetime

from aiohttp import web

from tests.support.provider import _PROTOCOLS, Answer, Call, Provider


class BatchProvider(Provider):
    """A batch ends at the first look after `is_open` is set. `fate` may fail or expire an item."""

    def __init__(self):
        super().__init__()
        self.files, self.batches, self.batched = {}, {}, []
        self.is_open, self.loses_answers = True, False
        self.fate = lambda call: "succeeded"

    @property
    def bill(self):
        return len(self.calls) + len(self.batched) / 2

    async def _handle(self, request):
        *_, kind, rest = (request.path + "/").partition(
            "/files/" if "/files" in request.path else "/batches/"
        )
        if not kind:
            return await super()._handle(request)
        name, _, verb = rest.strip("/").partition("/")
        is_anthropic = "/messages/" in request.path
        if kind == "/files/" and not name:
            form = await request.post()
            assert form["purpose"] == "batch"
            self.files[name := f"file-{len(self.files)}"] = form["file"].file.read()
            return web.json_response({"id": name})
        if kind == "/files/" or verb == "results":
            return web.Response(body=self.files[name])
        if request.method == "POST" and not name:
            batch = self._create(await request.json(), is_anthropic)
            return web.json_response(self._shown(batch), status=504 if self.loses_answers else 200)
        if not name:
            return web.json_response(
                {"data": [self._shown(e) for e in self.batches.values()][::-1]}
            )
        batch = self.batches[name]
        if batch["status"] == "in_progress" and (self.is_open or verb == "cancel"):
            self._end(batch, is_anthropic, "cancelled" if verb == "cancel" else "completed")
        return web.json_response(self._shown(batch))

    def _create(self, asked, is_anthropic):
        items = asked.get("requests") or [
            *map(json.loads, self.files[asked["input_file_id"]].splitlines())
        ]
        assert len({each["custom_id"] for each in items}) == len(items)
        assert is_anthropic or asked["completion_window"] == "24h"
        batch = {"id": f"batch-{len(self.batches)}", "status": "in_progress", "items": items}
        batch |= {"metadata": asked.get("metadata"), "created_at": datetime.now(UTC).isoformat()}
        return self.batches.setdefault(batch["id"], batch)

    def _shown(self, batch):
        state = "in_progress" if batch["status"] == "in_progress" else "ended"
        own = {"processing_status": state, "request_counts": {"processing": len(batch["items"])}}
        return {name: value for name, value in batch.items() if name != "items"} | own

    def _end(self, batch, is_anthropic, status):
        protocol, shape = _PROTOCOLS["/v1/messages" if is_anthropic else "/chat/completions"]
        lines = []
        for item in reversed(batch["items"]):
            call = Call(protocol, "", {}, item.get("params") or item["body"], 0)
            fate = "canceled" if status == "cancelled" else self.fate(call)
            result, response = {"type": fate}, None
            if fate == "succeeded":
                self.batched.append(call)
                result["message"] = shape(Answer(self.answer(call)))
                response = {"status_code": 200, "body": result["message"]}
            elif fate == "errored":
                result["error"] = {"type": "error", "error": {"type": "api_error"}}
                response = {"status_code": 500, "body": result["error"]}
            own = {"result": result} if is_anthropic else {"response": response}
            lines.append(json.dumps({"custom_id": item["custom_id"], **own}))
        self.files[batch["id"]] = "\n".join(lines).encode()
        batch |= {"status": status, "output_file_id": batch["id"]}

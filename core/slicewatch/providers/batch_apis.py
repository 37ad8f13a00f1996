"""The two batch protocols: OpenAI's, by files, and Anthropic's."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import quote

import aiohttp

from slicewatch.providers.chat import Endpoint
from slicewatch.providers.failures import http_failure
from slicewatch.providers.transport import send

#: Well inside both: OpenAI takes 50,000 requests and 200 MB, and Anthropic 100,000 and 256 MB.
MOST_ITEMS, MOST_BYTES = 10_000, 100_000_000
_RESULT_BYTES, _LISTED, _CLOCKS_DIFFER = 2**31, 100, 300
#: By an item's id, the status and body that a direct call would have had.
Results = dict[str, tuple[int, Any]]
EVERY_ITEM = "*"
_ANTHROPIC_STATUSES = {"invalid_request_error": 400, "not_found_error": 404, "billing_error": 402}


class BatchApi(ABC):
    """Each method raises CallFailed."""

    def __init__(self, session: aiohttp.ClientSession, address: str, endpoint: Endpoint) -> None:
        self._session, self._address, self._endpoint = session, address, endpoint

    @abstractmethod
    async def submit(self, path: str, items: Mapping[str, Any], mark: str) -> str: ...

    @abstractmethod
    async def look_for(self, mark: str, size: int, since: float) -> list[str]:
        """The batches that may have come of a submission whose answer was lost."""

    @abstractmethod
    async def results(self, batch: str) -> Results | None:
        """None until it has ended. An item that expired or was cancelled is left out."""

    @abstractmethod
    async def cancel(self, batch: str) -> None: ...

    async def _call(self, method: str, *path: str, **parts: Any) -> str:
        url = "/".join([self._address, *(quote(each, safe="") for each in path)])
        response = await send(self._session, method, url, most=_RESULT_BYTES, **parts)
        if response.status >= 300:
            said, advice = self._endpoint.hide_key(response.body), self._endpoint.key_advice
            raise http_failure(response.status, said, headers=response.headers, key_advice=advice)
        return response.body

    async def _json(self, method: str, *path: str, **parts: Any) -> Any:
        return json.loads(await self._call(method, *path, **parts))

    async def _lines(self, *path: str) -> list[Any]:
        return [json.loads(e) for e in (await self._call("GET", *path)).split("\n") if e.strip()]


class OpenAiBatches(BatchApi):
    async def submit(self, path: str, items: Mapping[str, Any], mark: str) -> str:
        lines = (
            json.dumps({"custom_id": name, "method": "POST", "url": path, "body": body}) + "\n"
            for name, body in items.items()
        )
        form = aiohttp.FormData({"purpose": "batch"})
        form.add_field("file", "".join(lines).encode(), filename=f"{mark}.jsonl")
        asked = {"input_file_id": (await self._json("POST", "files", data=form))["id"]}
        asked |= {"endpoint": path, "completion_window": "24h", "metadata": {"slicewatch": mark}}
        return str((await self._json("POST", "batches", json=asked))["id"])

    async def look_for(self, mark: str, size: int, since: float) -> list[str]:
        listed = (await self._json("GET", "batches", params={"limit": _LISTED}))["data"]
        return [e["id"] for e in listed if (e.get("metadata") or {}).get("slicewatch") == mark]

    async def results(self, batch: str) -> Results | None:
        found = await self._json("GET", "batches", batch)
        if found["status"] == "failed":
            return {EVERY_ITEM: (500, found.get("errors"))}
        if found["status"] not in ("completed", "expired", "cancelled"):
            return None
        files = filter(None, map(found.get, ("error_file_id", "output_file_id")))
        lines = [line for file in files for line in await self._lines("files", file, "content")]
        answered = ((each["custom_id"], each.get("response")) for each in lines)
        return {name: (e["status_code"], e.get("body")) for name, e in answered if e}

    async def cancel(self, batch: str) -> None:
        await self._call("POST", "batches", batch, "cancel")


class AnthropicBatches(BatchApi):
    async def submit(self, path: str, items: Mapping[str, Any], mark: str) -> str:
        asked = {"requests": [{"custom_id": name, "params": e} for name, e in items.items()]}
        return str((await self._json("POST", "messages", "batches", json=asked))["id"])

    async def look_for(self, mark: str, size: int, since: float) -> list[str]:
        """A batch has no label here, so it goes by size and time, and then by its items' ids."""
        listed = (await self._json("GET", "messages", "batches", params={"limit": _LISTED}))["data"]
        made = {
            each["id"]: datetime.fromisoformat(each["created_at"]).timestamp() - since
            for each in listed
            if sum(each["request_counts"].values()) == size
        }
        return sorted(
            (e for e in made if abs(made[e]) < _CLOCKS_DIFFER), key=lambda e: abs(made[e])
        )

    async def results(self, batch: str) -> Results | None:
        if (await self._json("GET", "messages", "batches", batch))["processing_status"] != "ended":
            return None
        found: Results = {}
        for line in await self._lines("messages", "batches", batch, "results"):
            if (result := line["result"])["type"] == "succeeded":
                found[line["custom_id"]] = 200, result["message"]
            elif error := result.get("error"):
                kind = error.get("error", error).get("type")
                found[line["custom_id"]] = _ANTHROPIC_STATUSES.get(kind, 500), error
        return found

    async def cancel(self, batch: str) -> None:
        await self._call("POST", "messages", "batches", batch, "cancel")

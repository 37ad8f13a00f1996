"""An OpenAI-compatible echo server that costs next to nothing: server.py PORT SECONDS."""

import asyncio
import json
import sys

from aiohttp import web


async def answer(request):
    body = await request.json()
    content = body["messages"][-1]["content"]
    await asyncio.sleep(float(sys.argv[2]))
    text = content if isinstance(content, str) else content[0]["text"]
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    reply = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"]}
    return web.Response(
        text=json.dumps(reply | {"choices": [choice], "usage": usage}),
        content_type="application/json",
    )


async def ready(_request):
    return web.Response()


app = web.Application()
app.add_routes([web.post("/v1/chat/completions", answer), web.get("/", ready)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None, backlog=1024)

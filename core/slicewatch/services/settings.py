"""Providers, the embedding model, and the HTTP API's tokens."""

from slicewatch.context import Context
from slicewatch.model.actor import for_anyone, reads, writes
from slicewatch.store import caches, settings


@writes
def choose_embedder(ctx: Context, model: str) -> None:
    caches.choose_model(ctx, model, folders=ctx.is_local)


@reads
def last_model(ctx: Context) -> str:
    return str(settings.get(ctx, settings.LAST_MODEL, ""))


@writes
def remember_model(ctx: Context, model: str) -> None:
    settings.put(ctx, settings.LAST_MODEL, model)


@for_anyone
def is_sample_data(ctx: Context) -> bool:
    return bool(settings.get(ctx, settings.SAMPLE_DATA))

"""Providers, the embedding model, and the HTTP API's tokens."""

from slicewatch.services.context import (
    Context,
    for_anyone,
    reads,
    writes,
)
from slicewatch.store import embeddings, providers, settings, tokens
from slicewatch.store.tokens import SCOPES as SCOPES

every_provider = reads(providers.every)
known_models = reads(providers.known_models)
embedder = reads(embeddings.chosen_model)
save_provider = writes(providers.save)
remove_provider = writes(providers.remove)
test_provider = writes(providers.test_connection)
every_token = writes(tokens.every)
create_token = writes(tokens.create)
revoke_token = writes(tokens.revoke)
token_holder = for_anyone(tokens.holder)


@writes
def choose_embedder(ctx: Context, model: str) -> None:
    embeddings.choose_model(ctx, model, folders=ctx.is_local)


@reads
def last_model(ctx: Context) -> str:
    return str(settings.get(ctx, settings.LAST_MODEL, ""))


@writes
def remember_model(ctx: Context, model: str) -> None:
    settings.put(ctx, settings.LAST_MODEL, model)


@for_anyone
def is_sample_data(ctx: Context) -> bool:
    return bool(settings.get(ctx, settings.SAMPLE_DATA))

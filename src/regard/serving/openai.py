"""OpenAI's API for embeddings."""

import asyncio
import base64
import time
from collections.abc import Sequence
from pathlib import PurePath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, field_validator
from starlette.exceptions import HTTPException

from regard.api import Model
from regard.checkpoints.hub import MODULES
from regard.errors import UsageError
from regard.parameters import Floats
from regard.serving.desk import Desk
from regard.serving.fields import check_key, documented, read
from regard.vectors.recipe import normalised

MOST_TEXTS = 2048  # as OpenAI has it
FEW, SHORT = 8, 1000  # texts, characters: up to here, a thread for the request would cost more than its work
THEIR_NAMES = "text-embedding-"  # apps often have one of these built in


class Embed(BaseModel):
    input: str | Annotated[list[str], Field(max_length=MOST_TEXTS)] = Field(
        description=f"A text, or a list of at most {MOST_TEXTS:,}.", examples=["The house is small."]
    )
    model: str = Field("", max_length=1000, examples=["text-embedding-3-small"])
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = Field(None, ge=1, examples=[None])

    @property
    def texts(self) -> list[str]:
        return [self.input] if isinstance(self.input, str) else self.input

    @field_validator("input", mode="wrap")
    @staticmethod
    def _refuse_tokens(given: Any, validate: Any) -> Any:
        first = given[0] if isinstance(given, list) else None
        if isinstance(first, int) or (first and isinstance(first, list) and isinstance(first[0], int)):
            raise HTTPException(
                400,
                "The input is token ids, which belong to another model's tokenizer. Send text instead. "
                "In LangChain, give OpenAIEmbeddings check_embedding_ctx_length=False.",
            )
        return validate(given)


class Embedding(BaseModel):
    object: Literal["embedding"] = "embedding"
    index: int
    embedding: str | list[float]


class Usage(BaseModel):
    prompt_tokens: int
    total_tokens: int


class Embeddings(BaseModel):
    object: Literal["list"] = "list"
    model: str
    data: list[Embedding]
    usage: Usage


class Card(BaseModel):
    object: Literal["model"] = "model"
    id: str
    created: int
    owned_by: str = "regard"


class Cards(BaseModel):
    object: Literal["list"] = "list"
    data: list[Card]


def made_for_embedding(model: Model) -> bool:
    return not model.checkpoint.config.decoder or model.checkpoint.folder.has(MODULES)


def router(desk: Desk, models: Sequence[Model]) -> APIRouter:
    api = APIRouter(prefix="/v1", tags=["OpenAI"])
    cards = {model: Card(id=model.checkpoint.name, created=int(time.time())) for model in models}
    by_name = {PurePath(card.id).name.lower(): model for model, card in reversed(cards.items())}
    by_name |= {card.id.lower(): model for model, card in cards.items()}
    widths = {model: model.embed([]).shape[1] for model in models}
    usual = next(filter(made_for_embedding, models), None)

    def named(name: str) -> Model:
        """Only OpenAI's names stand for another model: vectors of a model that wasn't meant would spoil an index."""
        if model := by_name.get(name.lower()) or (usual if not name or name.startswith(THEIR_NAMES) else None):
            return model
        raise HTTPException(404, f"No model {name!r} is loaded. Name one from /v1/models, or add it with -m.")

    def answer(model: Model, asked: Embed, vectors: Floats) -> Embeddings:
        if asked.dimensions and asked.dimensions < widths[model]:
            vectors = normalised(vectors[:, : asked.dimensions])
        texts = asked.texts
        rows = vectors.tolist() if asked.encoding_format == "float" else [_base64(vector) for vector in vectors]
        tokens = model.vectors.count_tokens(texts)
        desk.count(model, texts)
        return Embeddings(
            model=cards[model].id,
            data=[Embedding(index=index, embedding=row) for index, row in enumerate(rows)],
            usage=Usage(prompt_tokens=tokens, total_tokens=tokens),
        )

    @api.post("/embeddings", openapi_extra=documented(Embed))
    async def embeddings(request: Request) -> Embeddings:
        """A vector for each text. With fewer `dimensions`, it is cut and scaled to length one."""
        asked = await read(request, Embed, desk.policy)
        model, texts = named(asked.model), asked.texts
        if (kept := asked.dimensions or 0) > (width := widths[model]):
            raise UsageError(f"{cards[model].id} gives {width} dimensions, not {kept}. Ask for fewer, or leave it out.")
        if len(texts) > FEW or sum(map(len, texts)) > SHORT:
            return await desk.run(request, lambda: answer(model, asked, model.embed(texts)))
        share = model.vectors.begin(texts)
        await asyncio.shield(asyncio.wrap_future(share.pack))
        return answer(model, asked, share.result())

    @api.get("/models")
    async def list_models(request: Request) -> Cards:
        """The models that the server was started with."""
        check_key(request, desk.policy)
        return Cards(data=list(cards.values()))

    @api.get("/models/{name:path}")
    async def retrieve_model(request: Request, name: str) -> Card:
        """The model that a name stands for."""
        check_key(request, desk.policy)
        return cards[named(name)]

    return api


def _base64(vector: Any) -> str:
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()

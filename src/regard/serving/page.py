"""The page for people, and the two routes that it calls."""

import asyncio
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from regard.errors import UsageError
from regard.serving.desk import Desk
from regard.serving.fields import FORM, Language, documented, read
from regard.serving.pairs import AUTO, Pairs, Route, name_of
from regard.serving.refusals import busy

STATIC = Path(__file__).parent / "static"
MOST_CHARACTERS = 20_000
OFFLINE = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}

Span = tuple[int, int]


class Typed(BaseModel):
    q: str = Field(
        max_length=MOST_CHARACTERS,
        description=f"A text of at most {MOST_CHARACTERS:,} characters. /translate takes longer ones.",
        examples=["The house is small."],
    )
    source: Language = Field(examples=[AUTO])
    target: Language = Field(examples=["de"])


class Aligned(BaseModel):
    source: str
    translation: str
    alignment: list[tuple[Span, Span]] = Field(description="Words of the two that belong together, in code points.")


class Shown(BaseModel):
    text: str
    source: str = Field(description="The language that was given, or detected.")
    detected: str | None = Field(description="Its name, if it was detected.")
    sentences: list[Aligned]


def router(desk: Desk, pairs: Pairs, beam: int | None) -> APIRouter:
    api = APIRouter(tags=["Page"])
    html = (STATIC / "index.html").read_bytes()
    explaining = asyncio.Lock()  # an explanation takes seconds, and float32 weights

    def routed(typed: Typed) -> tuple[Route | None, str]:
        if typed.source.lower() != AUTO:
            return pairs.route(typed.source, typed.target), typed.source
        route, guess = pairs.route_detected(typed.q, typed.target)
        return route, guess.language

    def shown(typed: Typed) -> Shown:
        route, source = routed(typed)
        detected = None if source == typed.source else name_of(source)
        if route is None:
            return Shown(text=typed.q, source=source, detected=detected, sentences=[])
        result = route.model.translate_in_detail(typed.q, route.to, source=route.source, beam=beam)
        desk.count(route.model, [typed.q])
        sentences = [Aligned.model_validate(sentence, from_attributes=True) for sentence in result.sentences]
        return Shown(text=result.text, source=source, detected=detected, sentences=sentences)

    def explained(typed: Typed) -> str:
        route, _ = routed(typed)
        if route is None:
            raise UsageError("The text is in that language already, so no model has run. Choose another.")
        return route.model.explain(typed.q, route.to, source=route.source).html

    @api.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(html, headers=OFFLINE)

    @api.post("/page/translate", openapi_extra=documented(Typed))
    async def translate_with_alignment(request: Request) -> Shown:
        """A translation, and each sentence's alignment."""
        typed = await read(request, Typed, desk.policy)
        return await desk.run(request, lambda: shown(typed))

    @api.post("/page/explain", openapi_extra=documented(Typed, FORM), response_class=HTMLResponse)
    async def explain(request: Request) -> str:
        """The explorer's page for one sentence. One is made at a time."""
        typed = await read(request, Typed, desk.policy)
        if explaining.locked():
            raise busy("The server is explaining another sentence. Reload in a few seconds.", seconds=5)
        async with explaining:
            return await desk.run(request, lambda: explained(typed))

    return api

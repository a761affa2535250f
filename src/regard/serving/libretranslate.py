"""LibreTranslate's API."""

from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from regard.arguments import How
from regard.serving.desk import Desk
from regard.serving.fields import FORM, Language, documented, read
from regard.serving.pairs import AUTO, Pairs, name_of
from regard.text.documents import passages

MOST_TEXTS = 10_000
MOST_ALTERNATIVES = 10
SAMPLED_PASSAGES = 100  # of a page, to tell its language


class Detect(BaseModel):
    q: str | Annotated[list[str], Field(max_length=MOST_TEXTS)] = Field(
        description=f"A text, or a list of at most {MOST_TEXTS:,}.", examples=["The house is small."]
    )
    api_key: str = Field("", examples=[""])

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class Translate(Detect):
    source: Language = Field(description="A code from /languages, or auto.", examples=[AUTO])
    target: Language = Field(description="A code from /languages.", examples=["de"])
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, description=f"How many other translations to add, up to {MOST_ALTERNATIVES}.")


class Detected(BaseModel):
    language: str
    confidence: float = Field(description="From 0 to 100.")


class Translated(BaseModel):
    """Where `q` is a list, so is each field."""

    text: str | list[str] = Field(serialization_alias="translatedText")
    detected: Detected | list[Detected] | None = Field(None, serialization_alias="detectedLanguage")
    alternatives: list[str] | list[list[str]] | None = None


class Offered(BaseModel):
    code: str
    name: str
    targets: list[str]


class Failure(BaseModel):
    error: str


def router(desk: Desk, pairs: Pairs, beam: int | None) -> APIRouter:
    api = APIRouter(tags=["LibreTranslate"], responses={"4XX": {"model": Failure}})
    offered = [Offered(code=code, name=name_of(code), targets=list(pairs.routes.get(code, []))) for code in pairs.codes]

    def translated(asked: Translate) -> Translated:
        texts, detected = asked.texts, None
        if asked.source.lower() == AUTO:
            sample = (each for text in texts for each in islice(passages(text, asked.format), SAMPLED_PASSAGES))
            route, guess = pairs.route_detected("\n".join(each.prose.text for each in sample), asked.target)
            detected = Detected(**guess._asdict())
        else:
            route = pairs.route(asked.source, asked.target)

        others: list[list[str]] = [[] for _ in texts]
        wanted = max(0, min(asked.alternatives, MOST_ALTERNATIVES))
        if route:
            how = How(source=route.source, beam=beam, format=asked.format)
            if wanted:
                found = route.model.translate_in_detail(texts, route.to, alternatives=wanted, align=False, **how)
                texts, others = [each.text for each in found], [list(each.alternatives) for each in found]
            else:
                texts = route.model.translate(texts, route.to, **how)
            desk.count(route.model, asked.texts)

        if isinstance(asked.q, str):
            return Translated(text=texts[0], detected=detected, alternatives=others[0] if wanted else None)
        return Translated(
            text=texts, detected=detected and [detected] * len(texts), alternatives=others if wanted else None
        )

    @api.post("/translate", openapi_extra=documented(Translate, FORM), response_model_exclude_none=True)
    async def translate(request: Request) -> Translated:
        """Translates with the first model that has the pair. The fields may also come in the query."""
        asked = await read(request, Translate, desk.policy)
        return await desk.run(request, lambda: translated(asked))

    @api.post("/detect", openapi_extra=documented(Detect, FORM))
    async def detect(request: Request) -> list[Detected]:
        """The likeliest languages of a text, best first."""
        asked = await read(request, Detect, desk.policy)
        guesses = await desk.run(request, lambda: pairs.detect("\n".join(asked.texts)))
        return [Detected(**guess._asdict()) for guess in guesses]

    @api.get("/languages")
    async def languages() -> list[Offered]:
        """Each language, and those that it can be translated into."""
        return offered

    @api.get("/frontend/settings")
    async def settings() -> dict[str, Any]:
        """What LibreTranslate's apps ask before they begin."""
        source, targets = next(iter(pairs.routes.items()), ("en", ["en"]))
        usual = {"source": source, "target": next(iter(targets))}
        return {
            "apiKeys": bool(desk.policy.key),
            "keyRequired": bool(desk.policy.key),
            "charLimit": -1,
            "frontendTimeout": 500,
            "suggestions": False,
            "filesTranslation": False,
            "supportedFilesFormat": [],
            "language": {side: {"code": code, "name": name_of(code)} for side, code in usual.items()},
        }

    return api

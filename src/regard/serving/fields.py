"""Reads a request's fields from its query, and from a body of JSON or a form, and checks the API key among them."""

import codecs
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json
from starlette.exceptions import HTTPException

from regard.errors import UsageError
from regard.serving.policy import Policy
from regard.serving.refusals import is_openai

Asked = TypeVar("Asked", bound=BaseModel)
Language = Annotated[str, Field(max_length=40)]

MOST_FIELDS = 1000
FORM = "application/x-www-form-urlencoded"


async def read(request: Request, kind: type[Asked], policy: Policy) -> Asked:
    """An empty or null field counts as left out."""
    fields = _from_form(request.scope["query_string"]) | await _from_body(request)
    check_key(request, policy, fields.get("api_key"))
    try:
        return kind.model_validate({name: value for name, value in fields.items() if value not in (None, "", [])})
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        name = str(fault["loc"][0])
        if fault["type"] == "missing":
            raise UsageError(f"Invalid request: missing {name} parameter") from None
        expected = kind.model_fields[name].description or fault["msg"]
        raise UsageError(f"Invalid request: bad {name} parameter. {expected}") from None


def check_key(request: Request, policy: Policy, field: object = None) -> None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if not (policy.accepts_key(field) or (scheme.lower() == "bearer" and policy.accepts_key(token.strip()))):
        if is_openai(request):
            raise HTTPException(401, "Invalid API key. Send it as a Bearer token.", {"WWW-Authenticate": "Bearer"})
        raise HTTPException(403, "Invalid API key. Send it as api_key, or as a Bearer token.")


def documented(kind: type[BaseModel], *other_media: str) -> dict[str, Any]:
    """The OpenAPI entry for a body that `read` takes. FastAPI can only derive one for a single media type."""
    content = {media: {"schema": kind.model_json_schema()} for media in ("application/json", *other_media)}
    return {"requestBody": {"required": True, "content": content}}


async def _from_body(request: Request) -> dict[str, Any]:
    media, body = request.headers.get("content-type", "").lower(), (await request.body()).removeprefix(codecs.BOM_UTF8)
    if not body:
        return {}
    if media.startswith("multipart/form-data"):
        form = await request.form(max_files=0, max_fields=MOST_FIELDS, max_part_size=len(body))
        return _grouped(form.multi_items())
    if "json" not in media and not body.startswith(b"{"):  # curl and fetch don't call JSON so unless told to
        return _from_form(body)
    try:
        fields = from_json(body, cache_strings=False)
    except ValueError as error:
        raise UsageError(f"Invalid request: the body isn't JSON in UTF-8 ({error}).") from None
    if not isinstance(fields, dict):
        raise UsageError("Invalid request: the body must be a JSON object.")
    return fields


def _from_form(encoded: bytes) -> dict[str, Any]:
    """Starlette's parser would garble UTF-8 that isn't escaped, as curl sends it, and hide what isn't UTF-8."""
    try:
        return _grouped(parse_qsl(encoded.decode(), errors="strict", max_num_fields=MOST_FIELDS))
    except UnicodeDecodeError:
        raise UsageError("Invalid request: the form or query isn't in UTF-8.") from None
    except ValueError:
        raise UsageError(f"Invalid request: a form has at most {MOST_FIELDS:,} fields. Send JSON.") from None


def _grouped(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """A name that is repeated gives a list."""
    groups: dict[str, list[Any]] = {}
    for name, value in items:
        groups.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in groups.items()}

"""The routes for whoever runs the server."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from regard.serving.desk import Desk
from regard.serving.fields import check_key


def router(desk: Desk) -> APIRouter:
    api = APIRouter(tags=["Operations"])

    @api.head("/health", include_in_schema=False)
    @api.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the models are ready, also when the queue is full."""
        return {"status": "ok"}

    @api.get("/metrics", response_class=PlainTextResponse)
    async def metrics(request: Request) -> Response:
        """In Prometheus's text format."""
        check_key(request, desk.policy)
        return Response(generate_latest(desk.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return api

"""One worker's FastAPI application."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from clickrank.api.direct import DirectRoute
from clickrank.api.endpoints import Endpoints
from clickrank.api.errors import documented
from clickrank.api.metrics import Metrics
from clickrank.api.middleware import DOCS_FILES, Middleware, is_open
from clickrank.api.shared_folder import SharedFolder
from clickrank.feedback.journal import Journal
from clickrank.serving.reloading.reloader import ModelReloader
from clickrank.serving.settings import Settings

BEARER = {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
"""FastAPI would otherwise look for an OpenTelemetry provider on every request."""
SCORING_ERRORS = (408, 413, 415, 422, 503)


class Service(FastAPI):
    """Has its model, if there is one, by the time it is made. All workers have one folder."""

    def __init__(self, settings: Settings, folder: Path | SharedFolder) -> None:
        super().__init__(
            title="clickrank",
            summary="Calibrated click probabilities and ranked ads.",
            version=version("clickrank"),
            lifespan=_closing,
            telemetry=NO_TELEMETRY,
            openapi_url=None,
            redirect_slashes=False,
        )
        shared = folder if isinstance(folder, SharedFolder) else SharedFolder(folder)
        self.settings, metrics = settings, Metrics(shared)
        on_lost = partial(metrics.count, "lost_rank_records")
        self.journal = Journal(settings.log_dir, on_lost) if settings.log_dir else None
        self.reloader = ModelReloader(settings, shared.path, metrics.count)
        self._by_line: dict[tuple[str | None, str | None], ASGIApp] = {}
        self._add_routes(Endpoints(self.reloader, metrics, self.journal))
        self._add_docs()
        self.middleware_stack = Middleware(self._route, metrics, settings.api_key)
        self.reloader.start()

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"] |= BEARER
        return document

    def _add_routes(self, endpoints: Endpoints) -> None:
        self._add("POST /rank", endpoints.rank, *SCORING_ERRORS)
        self._add("POST /predict", endpoints.predict, *SCORING_ERRORS)
        self._add("POST /predict/batch", endpoints.predict_batch, *SCORING_ERRORS)
        self._add("POST /explain", endpoints.explain, *SCORING_ERRORS)
        self._add("POST /feedback", endpoints.feedback, 409, *SCORING_ERRORS)
        self._add("GET /model", endpoints.model, 503)
        self._add("GET /health", endpoints.health)
        self._add("GET /ready", endpoints.ready, 503)
        self._add("GET /metrics", endpoints.metrics, response_class=PlainTextResponse)

    def _add(self, line: str, endpoint: Callable[..., Any], *errors: int, **options: Any) -> None:
        method, path = line.split()
        if self.settings.api_key and not is_open(path):
            errors, options["openapi_extra"] = (401, *errors), {"security": [{"key": []}]}
        options |= {"methods": [method], "responses": documented(*errors)}
        route = DirectRoute(path, endpoint, self.settings.max_body_bytes, **options)
        self.routes.append(route)
        self._by_line[method, path] = route.app

    def _route(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """No path has parameters, so a route is looked up. The router gets whatever is left."""
        app = self._by_line.get((scope.get("method"), scope.get("path")), self.router)
        return app(scope, receive, send)

    def _add_docs(self) -> None:
        """Swagger UI comes from a package, so that the page asks no other host for anything."""

        async def document(_request: Request) -> Response:
            return JSONResponse(self.openapi())

        async def page(_request: Request) -> Response:
            return get_swagger_ui_html(
                openapi_url="openapi.json",
                title=self.title,
                swagger_js_url=f".{DOCS_FILES}/swagger-ui-bundle.js",
                swagger_css_url=f".{DOCS_FILES}/swagger-ui.css",
                swagger_favicon_url=f".{DOCS_FILES}/favicon.png",
            )

        self.add_route("/openapi.json", document, include_in_schema=False)
        self.add_route("/docs", page, include_in_schema=False)
        self.mount(DOCS_FILES, StaticFiles(packages=[("fastapi_offline", "static")]))


@asynccontextmanager
async def _closing(service: Service) -> AsyncIterator[None]:
    yield
    service.reloader.stop()
    if service.journal:
        service.journal.close()

"""The routes. Each takes a JSON object of the Python method's arguments, and gives its reply."""

import json
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer

from ..diagnosis import replies
from ..diagnosis.service import Vpdm
from ..errors import RequestError
from ..setting_types import nearest
from . import schema
from .answering import Answerer
from .champion import Champion
from .guard import Guard

ROUTES: dict[str, tuple[type[schema.Body], Any]] = {
    "predict": (schema.PredictRequest, list[schema.Prediction]),
    "diagnose": (schema.DiagnoseRequest, list[replies.Diagnosis]),
    "recommend": (schema.RecommendRequest, list[replies.Recommendation]),
    "coverage": (schema.CoverageRequest, replies.Coverage),
    "next": (schema.NextRequest, replies.NextQuestion),
    "review": (schema.ReviewRequest, list[replies.Review]),
    "progress": (schema.ProgressRequest, list[schema.ProgressPoint]),
}
_REFUSALS = {
    400: "The body cannot be decoded.",
    401: "The token is missing or wrong.",
    403: "A server without a token was asked under another name than localhost.",
    413: "The body is too large.",
    422: "The request is malformed. The message names the field.",
}
_FIELDS = {*schema.Answer.__annotations__, *(field for body, _ in ROUTES.values() for field in body.model_fields)}


def build_app(champion: Champion, token: str | None) -> FastAPI:
    # FastAPI's own pages of the schema load their scripts from the internet.
    app = FastAPI(title="vpdm", version=version("vpdm"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(RequestError, lambda _, error: _json({"detail": str(error)}, 422))
    app.add_exception_handler(RequestValidationError, _malformed)
    answerer = Answerer(champion)
    for name, (body, reply) in ROUTES.items():
        app.post(
            f"/{name}",
            name=name,
            operation_id=name,
            description=str(getattr(Vpdm, name).__doc__).partition("\n")[0],
            response_model=reply,
            responses={status: {"model": schema.Refusal, "description": text} for status, text in _REFUSALS.items()},
            dependencies=[Depends(HTTPBearer())] if token else None,  # for the schema; the guard has checked it
        )(_route(answerer, name, body))

    @app.get("/health", operation_id="health")
    async def health() -> schema.Health:
        """What is being served. It answers 200 while the registry is down, since the server still works."""
        model = champion.model
        source = replies.Source(
            model=model.predictor.name, version=model.version, trained_through=model.trained_through
        )
        return {"status": "ok", **source, "problem": champion.problem}

    return app


def _route(answerer: Answerer, name: str, body_type: Any) -> Any:
    async def route(body: body_type) -> Response:
        return _json(await answerer.reply(name, dict(body)))

    return route


def _json(content: Any, status: int = 200) -> Response:
    """In ASCII, since a message may quote text that is not valid Unicode."""
    return Response(json.dumps(content, allow_nan=False, separators=(",", ":")), status, media_type="application/json")


def _malformed(request: Request, error: Any) -> Response:
    """One fault. Of a field that may have several types, the deepest is of the type that was meant."""
    fault = max(error.errors()[:20], key=lambda each: (each["type"] == "extra_forbidden", len(each["loc"])))
    if fault["type"] == "json_invalid" or len(fault["loc"]) < 2:
        detail = "The body must be a JSON object, sent with the header `Content-Type: application/json`."
    elif fault["type"] == "extra_forbidden":
        *parents, field = fault["loc"]
        known = ROUTES[request.url.path[1:]][0].model_fields if len(parents) == 1 else schema.Answer.__annotations__
        detail = f"`{_path(parents, field[:60])}` is not a field.{nearest(field[:60], known.keys() - {field})}"
    else:
        several = sum(_path(each["loc"]) == _path(fault["loc"]) for each in error.errors()[:20]) > 1
        detail = f"`{_path(fault['loc'])}`: {'it has the wrong type; see /openapi.json' if several else fault['msg']}."
    return _json({"detail": detail}, 422)


def _path(location: Any, *last: str) -> str:
    """Without the names of types, which pydantic puts among those of the fields."""
    parts = [*(part for part in location if isinstance(part, int) or part in _FIELDS), *last]
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")

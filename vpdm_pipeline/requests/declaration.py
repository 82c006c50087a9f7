"""A method's signature as the declaration of a request. It imports nothing heavy, so `vpdm --help` can read it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple, Self, TypeVar, cast

from ..errors import RequestError
from .fields import Field

Method = TypeVar("Method", bound=Callable[..., Any])
REQUIRED = inspect.Parameter.empty


class Parameter(NamedTuple):
    name: str
    field: Field
    default: Any  # or `REQUIRED`

    @property
    def is_class(self) -> bool:
        """Whether it is a list of ids, and not one id that may also be several."""
        return self.field.kind == "ids" and self.default is REQUIRED


@dataclass(frozen=True)
class Request:
    name: str
    summary: str
    parameters: tuple[Parameter, ...]
    reply: Any  # its type as JSON

    @classmethod
    def of(cls, method: Callable[..., Any], rows: type | None) -> Self:
        signature, summary = inspect.signature(method), str(method.__doc__).partition("\n")[0]
        reply = list[rows] if rows else signature.return_annotation  # type: ignore[valid-type]
        return cls(method.__name__, summary, _parameters(method), reply)

    def ask_remotely(self, model: Any, arguments: Mapping[str, Any]) -> Any:
        """For HTTP and MLflow. The reply is ready for JSON, and is never about everyone."""
        from .tables import as_json

        given = {name: value for name, value in arguments.items() if value is not None}
        for name, field, default in self.parameters:
            if name not in given and default is REQUIRED:
                raise RequestError(f"`{name}` is missing, and {self.name} needs it. {field.help}")
            if name not in given and field.kind == "ids" and "answers" not in given:
                raise RequestError(f"`{name}` is missing: {self.name} needs a learner, `answers`, or both.")
        return as_json(getattr(model, self.name)(**given))


def reads_fields(method: Method) -> Method:
    """Check each argument by its `Field`, and hand it to the method in its canonical form."""
    signature, parameters = inspect.signature(method), _parameters(method)

    @wraps(method)
    def reading(self: Any, *args: Any, **kwargs: Any) -> Any:
        from .values import READERS

        given = signature.bind(self, *args, **kwargs).arguments
        for name, field, default in parameters:
            if name in given and not (given[name] is None and default is None):
                given[name] = READERS[field.kind](name, given[name], self.locale)
        return method(**given)

    return cast(Method, reading)


def request(rows: type | None = None) -> Callable[[Method], Method]:
    """`reads_fields`, and make the method a command, a route and a task in MLflow.

    Its docstring's first line describes it in all of them. If it gives a frame, `rows` is the type of a row as JSON.
    """

    def declare(method: Method) -> Method:
        reading = reads_fields(method)
        vars(reading)["request"] = Request.of(method, rows)
        return reading

    return declare


def requests_of(owner: type) -> dict[str, Request]:
    return {name: method.request for name, method in vars(owner).items() if hasattr(method, "request")}


def _parameters(method: Callable[..., Any]) -> tuple[Parameter, ...]:
    _, *declared = inspect.signature(method).parameters.values()
    if plain := [each.name for each in declared if not hasattr(each.annotation, "__metadata__")]:
        raise TypeError(f"Annotate `{plain[0]}` of `{method.__name__}` with a Field, as in requests/fields.py.")
    return tuple(Parameter(each.name, each.annotation.__metadata__[0], each.default) for each in declared)

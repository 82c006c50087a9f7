"""The command of each request, from its declaration."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_origin

from typer import Argument, Option

from ..errors import VpdmError
from ..requests.declaration import Parameter, Request
from ..requests.fields import Kind

HomeOption = Annotated[Path | None, Option("--home", help="The folder of all state. Else VPDM_HOME, else ./vpdm-home.")]
ModelOption = Annotated[str | None, Option("--model", help="A model of the last run, instead of the champion.")]
VersionOption = Annotated[int | None, Option("--version", help="A registered version, instead of the champion.")]
OutOption = Annotated[str | None, Option("--out", help="A .parquet, .jsonl, .csv or .xlsx file, here or at s3://.")]
_PageOption = Annotated[str | None, Option("--out", help="A page as .html, or a table of the learners.")]
_JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
_FileOption = Annotated[Path | None, Option("--file", help="A file of the text. With neither, standard input.")]
_IdsOption = Annotated[Path | None, Option("--file", help="A file of the ids, with one a line.")]
_OfOption = Annotated[str | None, Option("--of", metavar="COLUMN=VALUE", help="Those with a group's value.")]

PAGES = ("diagnose", "group")  # the requests whose `--out` may be a page, which pages.py writes
# For each kind of field, its annotation for Typer, given its help. A table is named as a file.
_OPTIONS: dict[Kind, Callable[[str], Any]] = {
    "id": lambda about: Annotated[str | None, Argument(help=about)],
    "ids": lambda about: Annotated[str | None, Argument(help=about)],
    "time": lambda about: Annotated[str | None, Option(help=about)],
    "count": lambda about: Annotated[int | None, Option(min=1, help=about)],
    "limit": lambda about: Annotated[int | None, Option(min=0, help=about)],
    "share": lambda about: Annotated[float | None, Option(help=about)],
    "switch": lambda about: Annotated[bool, Option(help=about)],
    "text": lambda about: Annotated[str | None, Option(help=about)],
    "formats": lambda about: Annotated[list[str] | None, Option(help=f"{about} Give it once for each.")],
    "answers": lambda about: Annotated[Path | None, Option("--responses", help=about)],
    "queries": lambda about: Annotated[Path, Argument(help=about)],
    "candidates": lambda about: Annotated[Path | None, Option(help=f"{about} A file, with one a line.")],
    "words": lambda about: Annotated[list[str] | None, Argument(help=f"{about} Or one file of either.")],
}


def command_of(request: Request) -> Callable[..., None]:
    texts = [each.name for each in request.parameters if each.field.kind == "text"]
    classes = [each.name for each in request.parameters if each.is_class]

    def command(
        home: Path | None,
        model: str | None,
        version: int | None,
        as_json: bool,
        out: str | None = None,
        file: Path | None = None,
        of: str | None = None,
        **given: Any,
    ) -> None:
        from ..migrations.homes import open_to_read
        from ..pipeline.home import Home
        from .members import chosen_learners
        from .replying import ask

        given |= {name: _text(name, given[name], file) for name in texts}
        place = open_to_read(Home.locate(home))
        given |= {name: chosen_learners(place, given[name], file, of) for name in classes}
        ask(request, given, place, model, version, as_json, out)

    options = {each.name: _option(each) for each in request.parameters}
    options |= {"file": (_FileOption, None)} if texts else {}
    options |= {"file": (_IdsOption, None), "of": (_OfOption, None)} if classes else {}
    options |= {"as_json": (_JsonOption, False)}
    if get_origin(request.reply) is list or request.name in PAGES:
        options |= {"out": (_PageOption if request.name in PAGES else OutOption, None)}
    options |= {"home": (HomeOption, None), "model": (ModelOption, None), "version": (VersionOption, None)}
    # Typer reads a command's options off its signature.
    command.__annotations__ = {name: annotation for name, (annotation, _) in options.items()}
    vars(command)["__signature__"] = inspect.Signature(
        [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for name, (annotation, default) in options.items()
        ]
    )
    return command


def _option(parameter: Parameter) -> tuple[Any, Any]:
    if parameter.is_class:
        return Annotated[list[str] | None, Argument(help=parameter.field.help)], None
    kind = parameter.field.kind
    return _OPTIONS[kind](parameter.field.help), None if kind == "text" else parameter.default


def _text(name: str, text: str | None, file: Path | None) -> str:
    from ..logs.tables import read_text

    if (text is not None and file) or (text is None and not file and sys.stdin.isatty()):
        raise VpdmError(f"Give the text in one way: --{name}, --file, or standard input.")
    return read_text(file) if file else sys.stdin.read() if text is None else text

"""Options that several commands take together, each group declared once.

A command takes a group as one parameter, and `with_groups` shows Typer the group's fields.
"""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

if TYPE_CHECKING:
    from clickrank.logs import Log


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


class OutcomeOptions(NamedTuple):
    """Where a log has its clicks, and how much each row counts."""

    label: Annotated[
        str | None, option("COL", "The clicks.  [default: the column named like click]")
    ] = None
    impressions: Annotated[
        str | None, option("COL", "Aggregated rows: the label counts clicks out of these.")
    ] = None
    weight: Annotated[str | None, option("COL", "Row weights.")] = None
    negative_rate: Annotated[float, option("R", "The share of non-clicks that the log kept.")] = 1.0


class ReadingOptions(NamedTuple):
    """What a file cannot say for itself."""

    encoding: Annotated[
        str | None, option("NAME", "Of text that is not UTF-8 or marked UTF-16: cp1252, gbk.")
    ] = None
    skip_bad_rows: Annotated[
        bool, flag("--skip-bad-rows", "Count bad rows and go on, instead of stopping.")
    ] = False
    decimal: Annotated[str | None, option(".|,", "The decimal mark, where 1.234 is ambiguous.")] = (
        None
    )
    date_order: Annotated[str | None, option("dmy|mdy|ymd", "Where 01/02/2024 is ambiguous.")] = (
        None
    )
    delimiter: Annotated[
        str | None, option("CHAR", "Between fields, or tab.  [default: detected]")
    ] = None
    header: Annotated[
        bool | None,
        flag("--header/--no-header", "Whether columns have names.  [default: detected]"),
    ] = None
    quotes: Annotated[
        str | None, option("STYLE", "double, backslash or none.  [default: detected]")
    ] = None
    sheet: Annotated[str | None, option("NAME", "Of a workbook that has several.")] = None

    def open(self, files: list[str]) -> "Log":
        from clickrank.logs import ReadOptions, open_log

        given = self._replace(delimiter="\t") if self.delimiter in ("tab", r"\t") else self
        return open_log(files, ReadOptions(**given._asdict()))


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each parameter that is a group replaced by the group's fields."""
    groups, parameters = {}, []
    for name, parameter in inspect.signature(command).parameters.items():
        if parameter.annotation in (OutcomeOptions, ReadingOptions):
            groups[name] = parameter.annotation
            fields = inspect.signature(parameter.annotation).parameters.values()
            parameters += [field.replace(kind=parameter.kind) for field in fields]
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def call(**given: Any) -> None:
        grouped = {name: group(*map(given.pop, group._fields)) for name, group in groups.items()}
        command(**given, **grouped)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call

"""A workbook's sheet as the CSV that a spreadsheet would save, with a line for each row."""

import csv
import io
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from clickrank.errors import LogError
from clickrank.logs.files import File

EXACT_LIMIT = 1e15
"""A spreadsheet keeps 15 digits, so a larger number must not pass for an exact id."""


def sheet_as_csv(file: File, sheet: str | None) -> bytes:
    """The named sheet or, without a name, the only visible one that has rows."""
    with file.open() as raw, file.decompressed(raw) as stream:
        content = io.BytesIO(stream.read())
    try:
        with CalamineWorkbook.from_filelike(content) as workbook:
            chosen = _chosen_sheet(workbook, sheet, file.name)
            rows = chosen.to_python(skip_empty_area=False, preserve_errors=True) if chosen else []
    except CalamineError as error:
        raise LogError(
            f"{file.name}: is a zip archive, or an Excel workbook that is damaged or locked "
            f"({error}): unpack it, or save the sheet as CSV."
        ) from None
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _chosen_sheet(workbook: CalamineWorkbook, name: str | None, file: str) -> CalamineSheet | None:
    if name in workbook.sheet_names:
        return workbook.get_sheet_by_name(str(name), load_merged_cells=False)
    visible = (
        workbook.get_sheet_by_name(each.name, load_merged_cells=False)
        for each in workbook.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    )
    filled = [sheet for sheet in visible if sheet.height > 1]
    if name is None and len(filled) < 2:
        return filled[0] if filled else None
    fault = "has several sheets with rows" if name is None else f"has no sheet {name!r}"
    names = ", ".join(repr(sheet.name) for sheet in filled)
    raise LogError(f"{file}: {fault}: pass --sheet with one of {names}.")


def _cell(value: Any) -> Any:
    if isinstance(value, float) and abs(value) >= EXACT_LIMIT:
        return f"{value:.14E}"
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.value if isinstance(value, CellError) else value

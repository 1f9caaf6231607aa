"""The worksheet of an Excel workbook as CSV, so that it is parsed like any other table."""

import io
import re
import zipfile
from functools import lru_cache, partial, reduce

import polars as pl

from benchbox.errors import InputError
from benchbox.readers.archives import Entry

MAX_WORKBOOK_BYTES = 256 << 20
DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
#: fastexcel rounds numbers to 9 decimals when it formats them.
ROUNDED_NUMBER = r"^-?(0|0\.000\d+|\d+\.\d{9})$"


def convert_workbook(entry: Entry) -> bytes:
    """Return the workbook's one visible worksheet that holds a table, with a line for each row."""
    return convert_content(entry.read_all(MAX_WORKBOOK_BYTES, "a workbook"), entry.label)


@lru_cache(maxsize=1)  # the header and the rows are read separately
def convert_content(content: bytes, label: str) -> bytes:
    import fastexcel

    file = io.BytesIO(content)
    if zipfile.is_zipfile(file) and _measure_expansion(zipfile.ZipFile(file)) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{label}: the workbook expands to over {MAX_WORKBOOK_BYTES >> 20} MiB, "
            "which is the limit. Save it as CSV."
        )
    try:
        workbook = fastexcel.read_excel(content)
        load = partial(workbook.load_sheet, header_row=None, skip_rows=0)
        sheets = [load(name, dtypes="string") for name in workbook.sheet_names]
        sheets = [sheet for sheet in sheets if sheet.height and sheet.visible == "visible"]
        sheets = [sheet for sheet in sheets if min(sheet.width, sheet.height) > 1] or sheets
        if len(sheets) != 1:
            raise InputError(
                f"{label}: expected one worksheet with a table, found "
                f"{[sheet.name for sheet in sheets]}. Save the table in a file of its own."
            )
        text = sheets[0].to_polars()
        if any(cells.str.contains(ROUNDED_NUMBER).any() for cells in text):
            floats = load(sheets[0].name, dtypes="float").to_polars()
            text = pl.DataFrame(map(_restore_precision, text, floats, strict=True))
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{label}: not a valid Excel workbook ({cause}).") from None
    return text.write_csv(include_header=False).encode()


def _measure_expansion(archive: zipfile.ZipFile) -> int:
    """Return the bytes of the XML, or 8 for each cell of the sheets' ranges if that is more.

    A sheet is loaded as a dense range, which one stray cell in a far corner makes huge.
    """
    cell_count = 0
    for member in archive.infolist():
        with archive.open(member) as file:
            if corner := DIMENSION.search(file.read(4096)):
                width = reduce(lambda number, letter: 26 * number + letter - ord("@"), corner[1], 0)
                cell_count += width * int(corner[2])
    return max(sum(member.file_size for member in archive.infolist()), 8 * cell_count)


def _restore_precision(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    is_rounded = (cells.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(is_rounded, cells)

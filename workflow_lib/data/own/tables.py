"""Reads a table from text, a workbook or Parquet, as people save them."""

import codecs
import csv
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path

from workflow_lib.data.own.cells import fold, listed, tidy
from workflow_lib.data.own.layout import TITLE_ROWS, Rows, find_table, length
from workflow_lib.data.own.limits import (
    MAX_CELLS,
    MAX_SAMPLES,
    check_bytes,
    check_size,
    read_bytes,
    reading,
)
from workflow_lib.data.own.notes import Note
from workflow_lib.data.own.table import Table, as_cell
from workflow_lib.data.own.texts import BETWEEN
from workflow_lib.data.settings import DataError, Reading

TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
SMILES = (".smi", ".smiles")
ARFF = (".arff",)
TABLES = TEXT + WORKBOOKS + PARQUET + SMILES + ARFF
SEPARATORS = "\t;|,"  # the earlier wins a tie: a comma may be a decimal mark


def extension(path: Path) -> str:
    """In lower case, and without a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(path: Path, expect: Sequence[str] = (), options: Reading | None = None) -> Table:
    """The table in a file. `expect` names likely columns, to help find the header and sheet."""
    options = options or Reading()
    if extension(path) in WORKBOOKS:
        return _read_workbook(path, expect, options)
    if extension(path) in PARQUET:
        return _read_parquet(path, options)
    text, notes = _decode(path)
    if extension(path) in SMILES:
        return _read_smiles(path, text, options)
    if extension(path) in ARFF:
        return _read_arff(path, text, options)
    separator = options.separator
    if stated := re.match(r'"?sep=(.)"?[^\n]*', text):  # Excel's hint
        separator, text = separator or stated[1], text[stated.end() :]
    separator = separator or _find_separator(text)
    rows: Rows = {}
    if len(text) > 2 * MAX_CELLS and separator != " ":
        check_size(
            path, (1, lines := text.count("\n"), text.count(separator) // (lines or 1)), MAX_CELLS
        )
    try:
        # Rows of empty cells, which spreadsheets leave below a table, do not count.
        filled = (
            (n, row) for n, row in _split(text, separator) if row[-1:] > " " or row.strip("\0 ")
        )
        rows.update(islice(filled, MAX_SAMPLES + TITLE_ROWS + 1))
    except csv.Error as error:
        raise DataError(
            f"{path}, line {max(rows, default=0) + 1}: a quote is misplaced or never closed "
            f"({error}); correct it, or export the file again"
        ) from None
    if len(rows) > MAX_SAMPLES + TITLE_ROWS:
        check_size(path, [text.count("\n") - 1])
    table = find_table(path, rows, options, expect, "line", separator)
    table.notes = notes + table.notes
    return table


def _decode(path: Path) -> tuple[str, list[str]]:
    """The file's text, with plain line ends, and a note if its encoding is a guess."""
    notes = []
    with reading(path, "a text table"):
        raw = read_bytes(path)
        if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            text = raw.decode("utf-16")
        else:
            try:
                text = raw.decode("utf-8-sig")
            except UnicodeDecodeError:
                text = raw.decode("cp1252", "replace")
                notes.append("The text is not UTF-8, and was read as Windows-1252.")
    if "\0" in text or text[:1000].lstrip()[:9].lower().startswith(("<!doctype", "<html", "<?xml")):
        raise DataError(
            f"{path} is not a text table: it is damaged, or has another format than its name "
            "says; export it again as CSV in UTF-8"
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, notes


def _split(text: str, separator: str) -> Iterator[tuple[int, str]]:
    """Each row's cells, with the number of its last line. Empty lines are left out."""
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        if '"' in line or separator == " ":
            ended = (
                f"{more.strip() if separator == ' ' else more}\n"
                for _, more in chain([(number, line)], lines)  # a quoted cell may take several
            )
            reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
            if cells := next(reader):
                yield number + reader.line_num - 1, BETWEEN.join(cells)
        elif line:
            line = line.replace(separator, BETWEEN)
            yield number, line.replace(BETWEEN + " ", BETWEEN) if " " in line else line


def _find_separator(text: str) -> str:
    """The separator that gives the most rows one length; failing all, spaces."""

    def agreement(separator: str) -> int:
        lengths = Counter[int]()
        with suppress(csv.Error):
            lengths.update(length(row) for _, row in islice(_split(head, separator), 200))
        size, rows = max(lengths.items(), key=lambda item: item[::-1], default=(0, 0))
        return rows if size > 1 else 0

    head = text[: max(100_000, 10 * text.find("\n", 1000))]
    best = max(SEPARATORS, key=agreement)
    return best if agreement(best) or not agreement(" ") else " "


def _read_smiles(path: Path, text: str, options: Reading) -> Table:
    """A molecule a line, then perhaps a name and more fields; the header is optional."""
    check_size(path, [text.count("\n") - 1])
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in "#"}
    named = any("smiles" in line.lower() for line in islice(lines.values(), 1))
    rows: Rows = {} if named else {0: ["smiles", "name"]}
    for number, line in lines.items():
        cells = line.split("\t") if named and "\t" in line else line.split(None, -1 if named else 1)
        rows[number] = list(cells)
    shifted = {number + 1: row for number, row in rows.items()}  # `header: 0` means no header
    table = find_table(path, shifted, options.model_copy(update={"header": min(shifted)}), ())
    table.lines, table.unit = table.lines - 1, "line"
    return table


def _read_arff(path: Path, text: str, options: Reading) -> Table:
    """Weka's format. A nominal attribute of numbers is a category."""
    check_size(path, [text.count("\n") - TITLE_ROWS])
    lines = ((n, line.strip()) for n, line in enumerate(text.split("\n"), 1))
    lines = ((n, line) for n, line in lines if line[:1] not in "%")
    names, nominal, rows = list[str](), list[str](), Rows()
    for number, line in lines:
        if found := re.match(r"""@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*)""", line, re.I):
            names.append(found[1].strip("'\""))
            nominal += names[-1:] * bool(re.fullmatch(r"\{[\d\s,.'-]+,[\d\s,.'-]+\}", found[2]))
        elif line.lower() == "@data":
            rows[start := number] = BETWEEN.join(names)
            break
    for number, line in lines:
        if line.startswith("{"):
            raise DataError(f"{path}, line {number}: sparse ARFF is not read; save it as CSV")
        quote = '"' if '"' in line and "'" not in line else "'"
        cells = next(csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True))
        rows[number] = BETWEEN.join("" if cell == "?" else cell for cell in cells)
    if not rows:
        raise DataError(f"{path} has no line @data; if it is not ARFF, rename it")
    table = find_table(path, rows, options.model_copy(update={"header": start}), (), "line")
    coded = (*(options.categorical or ()), *nominal)
    table.options = options.model_copy(update={"categorical": coded or None})
    return table


def _read_workbook(path: Path, expect: Sequence[str], options: Reading) -> Table:
    """Formulas give their saved values; neither they nor macros are run."""
    import openpyxl

    sheets: dict[str, Rows] = {}
    with reading(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(path) as archive:
            check_bytes(path, sum(member.file_size for member in archive.infolist()))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                wanted = options.sheet is None and sheet.sheet_state == "visible"
                if wanted or fold(sheet.title) == fold(options.sheet or ""):
                    sheet.reset_dimensions()  # some programs state them wrongly
                    rows = enumerate(sheet.iter_rows(values_only=True), 1)
                    sheets[sheet.title] = {n: list(map(as_cell, row)) for n, row in rows if row}
            titles = book.sheetnames
    if not sheets:
        raise DataError(f"{path} has no sheet '{options.sheet}'; it has {listed(titles, 20)}")
    tables = {}
    for title, cells in sheets.items():
        with suppress(*([DataError] if len(sheets) > 1 else [])):  # a cover page, or an empty sheet
            tables[title] = find_table(path, cells, options, expect)
    fitting = [title for title, table in tables.items() if all(map(table.has, expect))] or [*tables]
    if len(fitting) != 1:
        raise DataError(f"{path} has the sheets {listed(sheets, 20)}; name one with `sheet`")
    if len(tables) > 1:
        tables[fitting[0]].notes.append(
            Note(f"One of {len(tables)} sheets was read.", f"It is '{fitting[0]}'.")
        )
    return tables[fitting[0]]


def _read_parquet(path: Path, options: Reading) -> Table:
    from pyarrow import parquet, types

    with (
        reading(path, "Parquet"),
        parquet.ParquetFile(path, page_checksum_verification=True) as file,
    ):
        check_size(path, (file.metadata.num_rows, file.metadata.num_columns), MAX_CELLS)
        stored = file.read()
        columns = {
            name: column.to_numpy()
            if types.is_floating(column.type)
            or (types.is_integer(column.type) and not column.null_count)
            else [tidy(str(cell)) if cell is not None else "" for cell in column.to_pylist()]
            for name, column in zip(stored.column_names, stored.columns, strict=True)
        }
    named = [(re.sub(r"__index_level_\d+__", "", name), cells) for name, cells in columns.items()]
    return Table.of(path, named, options)

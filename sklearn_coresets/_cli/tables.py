"""Reading and writing CSV and Parquet through DuckDB, which the ``cli`` extra installs."""

import glob
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from .._coreset import INDEX_COLUMN, WEIGHT_COLUMN, Coreset
from .._io.atomic import replace_atomically
from .column_checks import (
    MISSING_VALUES,
    check_date_column,
    check_label_spelling,
    check_text_column,
)

# Spreadsheets evaluate a cell with one of these prefixes, unless an apostrophe precedes it.
_FORMULA_PATTERN = r"(?s)\s*(=|[-+@].).*"
# Cells that a detected type may alter: integers beyond 2**53, hexadecimal codes and nanoseconds.
_LOSSY_PATTERNS = {
    "double": r"^\s*-?\d{16,}\s*$",
    "bigint": r"(?i)^\s*0[xb]",
    "hugeint": r"\d",  # DuckDB writes these to Parquet as doubles.
    "time": r"\.\d{6}0*[1-9]",
    "timestamp": r"\.\d{6}0*[1-9]",
    "timestamp with time zone": r"\.\d{6}0*[1-9]",
}
_PANDAS_INDEX_PATTERN = r"__index_level_\d+__"


@dataclass(frozen=True)
class Table:
    """A file's rows with detected types, and as written: a CSV file's cells are all text.

    ``lossless`` is ``typed``, but with text in the columns whose type would alter a value.
    """

    typed: duckdb.DuckDBPyRelation
    lossless: duckdb.DuckDBPyRelation
    verbatim: duckdb.DuckDBPyRelation
    connection: duckdb.DuckDBPyConnection


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _convert_duckdb_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        # The remainder lists DuckDB's own settings.
        message = str(error).partition("\nPossible")[0].partition("\nThe search space")[0].strip()
        if "sniffing" in message:
            message += " Check for mixed line endings, unclosed quotes and uneven field counts."
        elif "unicode" in message.lower():
            message += " Save the file as UTF-8, or pass --csv encoding=latin-1 or utf-16."
        raise ValueError(message) from error


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _is_lossy(cells: duckdb.DuckDBPyRelation, name: str, type_id: str) -> bool:
    """Return whether a cast of the text column ``name`` to ``type_id`` may alter a value."""
    if type_id not in _LOSSY_PATTERNS:
        return False
    condition = f"regexp_matches({_quote_identifier(name)}, '{_LOSSY_PATTERNS[type_id]}')"
    return bool(cells.filter(condition).limit(1).fetchall())


def _format_csv_source(options: dict[str, Any]) -> str:
    """Return the FROM clause that reads ``$path``, with a named parameter for each option."""
    arguments = ", ".join(f"{key} = ${key}" for key in options)
    return f"FROM read_csv($path, {arguments})"


def _check_unique_header(
    connection: duckdb.DuckDBPyConnection, pattern: str, options: dict[str, Any]
) -> None:
    """Raise if the header repeats a name, to which DuckDB has appended "_1"."""
    names = connection.table("cells").columns
    if repeated := [name for name in names if f"{name}_1" in names]:
        options = {**options, "header": False, "all_varchar": True}
        query = f"{_format_csv_source(options)} LIMIT 1"
        header = connection.execute(query, {"path": pattern, **options}).fetchall()[0]
        if repeated := [name for name in repeated if header.count(name) > 1]:
            raise ValueError(f"the header has more than one column {repeated[0]!r}; rename one")


@_convert_duckdb_errors()
def read_table(path: Path, csv_options: dict[str, str], categorical: list[str]) -> Table:
    """Read a Parquet file, or a CSV file without its empty rows."""
    path.open("rb").close()  # Raises the operating system's error for a missing file.
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    pattern = glob.escape(str(path.absolute()))
    if _is_parquet(path):
        rows = connection.read_parquet(pattern, hive_partitioning=False)
        return Table(rows, rows, rows, connection)
    options: dict[str, Any] = {"header": True, "comment": "", "sample_size": -1, **csv_options}
    for name, option, value in [
        ("cells", "all_varchar", True),
        ("parsed", "nullstr", MISSING_VALUES),
    ]:
        parameters = {**options, option: value, "hive_partitioning": False}
        connection.execute(
            f"CREATE TABLE {name} AS {_format_csv_source(parameters)}",
            {"path": pattern, **parameters},
        )
    parsed = connection.table("parsed")
    _check_unique_header(connection, pattern, options)
    names = list(map(_quote_identifier, parsed.columns))
    cells = [f"cells.{name}" for name in names]
    # In a text column, "NA" is a value.
    columns = [
        cell if dtype == "VARCHAR" else f"parsed.{name}"
        for name, cell, dtype in zip(names, cells, parsed.types)
    ]
    lossless_columns = [
        cell
        if name in categorical or _is_lossy(connection.table("cells"), name, dtype.id)
        else column
        for name, dtype, cell, column in zip(parsed.columns, parsed.types, cells, columns)
    ]
    clause = f"FROM cells POSITIONAL JOIN parsed WHERE trim(concat({', '.join(cells)})) <> ''"
    typed, lossless, verbatim = (
        connection.sql(f"SELECT {', '.join(selected)} {clause}")
        for selected in (columns, lossless_columns, cells)
    )
    return Table(typed, lossless, verbatim, connection)


@_convert_duckdb_errors()
def split_features_and_target(
    table: Table, target: str, categorical: list[str], has_date_format: bool
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the features and the target, or raise if a column may have been misread."""
    frame = table.typed.df()
    if missing := [name for name in (target, *categorical) if name not in frame]:
        raise ValueError(
            f"column {missing[0]!r} not found; the header is {list(frame)}. If that is wrong, "
            "check that all lines have the same number of fields, or pass --csv skip=N "
            "for N lines above the header or --csv delim=CHARACTER"
        )
    if frame.empty:
        raise ValueError("the file has no data rows")
    is_csv = table.verbatim is not table.typed
    for name, dtype in zip(table.typed.columns, table.typed.types):
        text = table.verbatim.select(f"{_quote_identifier(name)}::VARCHAR")
        if name in categorical or dtype.id in ("list", "array", "struct", "map", "blob", "uuid"):
            frame[name] = text.df().iloc[:, 0]
        elif is_csv and dtype == "VARCHAR":
            frame[name] = frame[name].astype("str").str.strip().replace("", None)
            check_text_column(frame[name])
            if name == target:
                check_label_spelling(frame[name])
                if (is_missing := frame[name].isin(MISSING_VALUES)).any():
                    raise ValueError(
                        f"the target {target!r} is {frame[name][is_missing].iloc[0]!r} in data "
                        f"row {is_missing.argmax() + 1}. If that is a class, pass --categorical "
                        f"{target}; otherwise remove the row"
                    )
        elif is_csv and dtype.id.startswith(("date", "timestamp")) and not has_date_format:
            check_date_column(frame[name], text.df().iloc[:, 0])
    y = frame.pop(target)
    if y.isna().any():
        raise ValueError(f"the target {target!r} is missing in data row {y.isna().argmax() + 1}")
    is_index = frame.columns.str.fullmatch(_PANDAS_INDEX_PATTERN)
    frame = frame.loc[:, ~is_index].dropna(axis="columns", how="all")
    if frame.empty:
        raise ValueError(f"expected a non-empty feature column besides the target {target!r}")
    return frame, y.astype(getattr(y.dtype, "numpy_dtype", y.dtype))


def _escape_formulas(rows: duckdb.DuckDBPyRelation, table: Table) -> duckdb.DuckDBPyRelation:
    """Prefix an apostrophe to the headers and text cells that a spreadsheet would evaluate."""
    dtypes, columns = dict(zip(table.typed.columns, table.typed.types)), []
    for name in rows.columns:
        header = f"'{name}" if re.fullmatch(_FORMULA_PATTERN, name) else name
        column = _quote_identifier(name)
        if name in dtypes and dtypes[name].id in ("varchar", "enum", "blob"):
            column = f"{column}::VARCHAR"
            column = (
                f"if(regexp_full_match({column}, '{_FORMULA_PATTERN}') "
                f"AND try_cast({column} AS DOUBLE) IS NULL, '''' || {column}, {column})"
            )
        columns.append(f"{column} AS {_quote_identifier(header)}")
    return rows.select(", ".join(columns))


def make_table(X: Any, y: Any) -> Table:
    """Return arrays as a table with the columns x0, x1, ... and target."""
    connection = duckdb.connect()
    rows = connection.from_df(pd.DataFrame(X).add_prefix("x").assign(target=y))
    return Table(rows, rows, rows, connection)


@_convert_duckdb_errors()
def write_coreset(table: Table, coreset: Coreset, path: Path) -> None:
    """Atomically write the coreset's rows of ``table``, with their weights and indices."""
    if reserved := {WEIGHT_COLUMN, INDEX_COLUMN} & set(map(str.lower, table.typed.columns)):
        raise ValueError(f"the output adds a column {min(reserved)!r}; rename it in the input")
    members = {WEIGHT_COLUMN: coreset.sample_weight, INDEX_COLUMN: np.asarray(coreset.indices)}
    table.connection.register("members", pd.DataFrame(members))
    source = table.lossless if _is_parquet(path) else table.verbatim
    table.connection.register("source", source)
    rows: Any = table.connection.sql(
        f"SELECT * EXCLUDE ({INDEX_COLUMN}), {INDEX_COLUMN} "
        f"FROM (SELECT *, row_number() OVER () - 1 AS {INDEX_COLUMN} FROM source) "
        f"JOIN members USING ({INDEX_COLUMN}) ORDER BY {INDEX_COLUMN}"
    )
    with replace_atomically(path) as file, TemporaryDirectory() as directory:
        temporary_path = Path(directory, "coreset")  # DuckDB writes to paths, not to open files.
        if _is_parquet(path):
            rows.write_parquet(str(temporary_path))
        else:
            _escape_formulas(rows, table).write_csv(str(temporary_path), header=True)
        with temporary_path.open("rb") as written:
            shutil.copyfileobj(written, file)

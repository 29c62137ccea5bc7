"""Checks for CSV columns whose detected type may differ from the intended one."""

from typing import Any

#: Cells that count as missing in a numeric or date column.
MISSING_VALUES = [
    "",
    " ",
    "-",
    "?",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NULL",
    "null",
    "None",
    "NaN",
    "nan",
]

_NUMBER_PATTERN = r"[-+−(]?[$€£]?\s?[-−]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[%$€£]?[)-]?"
_DATE_PATTERN = (
    r"(?i)(\d{1,4}[-./]\d{1,2}[-./]\d{1,4}|\d{1,2}[- ][a-z]{3,9}[- ]\d{2,4}"
    r"|[a-z]{3,9} \d{1,2}, \d{4})([ T]\d.*)?"
)
_DATE_HINT = "--csv dateformat=FORMAT (timestampformat for times), such as %d/%m/%Y"


def check_text_column(column: Any) -> None:
    """Raise if most values of a text column are dates or numbers that were not parsed."""
    values = column.dropna()
    values = values[~values.isin(MISSING_VALUES)]
    if values.str.fullmatch(r"\d+").all():  # Codes with leading zeros.
        return
    for pattern, kind, hint in [
        (_DATE_PATTERN, "dates", _DATE_HINT),
        (
            _NUMBER_PATTERN,
            "numbers",
            "--csv decimal_separator=, or --csv thousands=, if it applies",
        ),
    ]:
        is_match = values.str.fullmatch(pattern)
        if is_match.mean() > 0.9:
            is_plain = values.str.fullmatch(r"-?\d+(\.\d+)?|\d{4}-\d\d-\d\d")
            index = (is_plain if is_match.all() else is_match).idxmin()
            raise ValueError(
                f"column {column.name!r} has {kind}, but {column[index]!r} in data row "
                f"{index + 1} cannot be parsed. Correct it; pass {hint}; or pass "
                f"--categorical {column.name!r}"
            )


def check_date_column(dates: Any, text: Any) -> None:
    """Raise if swapping the day with the month or a leading two-digit year gives other dates."""
    dates = dates[dates.notna() & text.str.match(r"\s*\d{1,2}\D", na=False)]
    days, years = dates.dt.day, dates.dt.year % 100
    is_ambiguous = (days != dates.dt.month) & (days.max() <= 12)
    # DuckDB prefers year-first formats, so it reads 13/02/20 as 2013-02-20.
    first_fields = text[dates.index].str.extract(r"(\d+)", expand=False).astype(int)
    if (first_fields == years).all() and years.between(1, 31).all():
        is_ambiguous |= days != years
    if is_ambiguous.any():
        index = is_ambiguous.idxmax()
        raise ValueError(
            f"column {dates.name!r} has the ambiguous date {text[index]!r} in data row "
            f"{index + 1}. Pass {_DATE_HINT}"
        )


def check_label_spelling(labels: Any) -> None:
    """Raise if two class labels differ only in case, Unicode form or a final period."""
    distinct = labels.dropna().drop_duplicates()
    keys = distinct.str.normalize("NFKC").str.casefold().str.removesuffix(".")
    if (is_duplicate := keys.duplicated()).any():
        index = is_duplicate.idxmax()
        raise ValueError(
            f"the target has both {distinct[keys == keys[index]].iloc[0]!r} and "
            f"{distinct[index]!r} in data row {index + 1}. Use one spelling, or pass "
            f"--categorical {labels.name!r} if they are distinct classes"
        )

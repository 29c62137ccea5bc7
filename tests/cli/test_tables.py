"""CSV and Parquet on the command line."""

import csv
import errno
import shutil
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_coresets._cli.main import main

HEADER = ["amount", "code", "city", "day", "label"]
ROWS = [
    [
        "NA" if i % 11 == 5 else f"{i * 7 % 60}.50",
        f"{i % 4:03}",
        ["Oslo", "São Paulo", "a, b", "NA"][i % 4],
        str(date(2024, 1, 1) + timedelta(i)),
        "yes" if i * 7 % 60 > 30 else "no",
    ]
    for i in range(60)
]


def map_column(index, function):
    return [HEADER, *([*row[:index], function(row[index]), *row[index + 1 :]] for row in ROWS)]


def write_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def reduce_file(path, *arguments, size="20", output_name="out.csv"):
    output = path.with_name(output_name)
    options = {"--data": path, "--target": "label", "--size": size, "--output": output}
    main([*(f"{name}={value}" for name, value in options.items()), *arguments])
    if output.suffix == ".parquet":
        return pd.read_parquet(output)
    return list(csv.reader(output.read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def source(tmp_path):
    return write_csv(tmp_path / "in[1].csv", [HEADER, *ROWS])


def test_csv_output_has_verbatim_cells_and_class_totals(source):
    header, *rows = reduce_file(source)
    assert header == [*HEADER, "sample_weight", "source_index"]
    assert len(rows) == 20
    assert [row[:-2] for row in rows] == [ROWS[int(row[-1])] for row in rows]
    assert_allclose(sum(float(row[-2]) for row in rows if row[-3] == "yes"), 29)


def test_parquet_output_keeps_types_and_values(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER).assign(
        amount=pd.array([None, *range(2**60, 2**60 + 59)], "Int64"), label=np.arange(60) / 4
    )
    frame.to_parquet(tmp_path / "in.parquet")
    result = reduce_file(tmp_path / "in.parquet", output_name="out.parquet")
    expected = frame.iloc[result["source_index"]]
    exact = pd.read_parquet(tmp_path / "out.parquet", dtype_backend="numpy_nullable")
    assert exact[HEADER].to_dict("list") == expected.to_dict("list")
    assert_allclose(result["sample_weight"] @ result["label"], frame["label"].sum())


@pytest.mark.parametrize(
    ("rows", "arguments"),
    [
        ([["Sales"], [], HEADER, *ROWS], []),
        ([["Sales", "", "", "", ""], HEADER, *ROWS], ["--csv", "skip=1"]),
        ([HEADER, *ROWS[:9], [], [""] * 5, *ROWS[9:], [""] * 5], []),
        (map_column(3, lambda day: f"{date.fromisoformat(day):%m/%d/%Y}"), []),
        (map_column(0, lambda text: text.replace(".", ",")), ["--csv", "decimal_separator=,"]),
        ([HEADER, *([*row[:4], row[4] + " " * (i % 2)] for i, row in enumerate(ROWS))], []),
        ([[*row, ""] for row in [HEADER, *ROWS]], []),
    ],
    ids=["title", "padded-title", "empty-rows", "us-dates", "decimal-comma", "spaces", "trailing"],
)
def test_semicolon_variants_give_same_coreset(rows, arguments, source):
    variant = write_csv(source.with_name("variant.csv"), rows, delimiter=";")
    expected = [row[-2:] for row in reduce_file(source)]
    assert [row[-2:] for row in reduce_file(variant, *arguments)] == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (map_column(0, lambda text: text.replace(".", ",")), "decimal_separator"),
        (map_column(0, lambda text: text.replace("7.50", "7.5O", text == "7.50")), "'7.5O'"),
        (map_column(3, lambda day: "01/02/2024"), "ambiguous date '01/02/2024'"),
        (map_column(3, lambda day: f"{date.fromisoformat(day):%d/%m/%y}"), "ambiguous date"),
        (map_column(4, lambda label: label.replace("yes", "")), "missing in data row 6"),
        ([HEADER, *ROWS[:9], [*ROWS[9], "extra"], *ROWS[10:]], "number of fields"),
        ([["sample_weight", *HEADER[1:]], *ROWS], "rename"),
        ([HEADER], "no data rows"),
        ([HEADER, *ROWS[:5]], "at least 20 rows"),
        (
            [HEADER, *ROWS, [*ROWS[0][:4], "Maybe"], [*ROWS[0][:4], "maybe."]],
            "'maybe.' in data row 62",
        ),
    ],
)
def test_invalid_table_gives_usage_error(rows, message, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        reduce_file(write_csv(tmp_path / "in.csv", rows))
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()


def test_formulas_are_escaped_in_csv_only(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-5", "-"] * 5
    rows = [[cell, -i, i % 2] for i, cell in enumerate(cells)]
    path = write_csv(tmp_path / "in.csv", [["=text", "number", "label"], *rows])
    header, *written = reduce_file(path)
    assert header[0] == "'=text"
    assert [row[0] for row in written] == ["'=1+1", "'@SUM(A1)", "-5", "-"] * 5
    assert written[3][1] == "-3"
    assert reduce_file(path, output_name="out.parquet")["=text"].tolist() == cells


@pytest.mark.parametrize(
    ("cells", "arguments"),
    [
        (["1.10", "1.1"], ["--categorical", "code"]),
        (["12345678901234567890123", "12345678901234567890124"], []),
        (["0x1F", "0x20"], []),
        (["9007199254740993", "1.5"], []),
        (["2024-01-01 10:00:00.123456789", "2024-01-01 10:00:00.123456788"], []),
    ],
)
def test_parquet_output_has_text_where_detected_type_is_lossy(cells, arguments, tmp_path):
    rows = [[cell, i, i % 2] for i, cell in enumerate(cells * 10)]
    path = write_csv(tmp_path / "in.csv", [["code", "number", "label"], *rows])
    result = reduce_file(path, *arguments, output_name="out.parquet")
    assert result[["code", "number", "label"]].to_numpy().tolist() == rows


def test_binary_formula_is_escaped(tmp_path):
    frame = pd.DataFrame({"blob": b"=1", "number": range(20), "label": [0, 1] * 10})
    frame.to_parquet(tmp_path / "in.parquet")
    assert reduce_file(tmp_path / "in.parquet")[1][0] == "'=1"


def test_pandas_index_is_not_a_feature(tmp_path, capsys):
    pd.DataFrame(ROWS, np.arange(60) ** 2, HEADER).to_parquet(tmp_path / "in.parquet")
    main([f"--data={tmp_path}/in.parquet", "--target=label", "--model=ridge"])
    assert "4 features" in capsys.readouterr().out


def test_input_is_not_overwritten_through_link(source, capsys):
    content = source.read_bytes()
    source.with_name("out.csv").symlink_to(source)
    with pytest.raises(SystemExit, match="2"):
        reduce_file(source)
    assert "must differ" in capsys.readouterr().err
    assert source.read_bytes() == content


def test_failed_write_keeps_earlier_file(source, monkeypatch, capsys):
    def write_partially(_, file):
        file.write(b"partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    source.with_name("out.csv").write_text("earlier")
    monkeypatch.setattr(shutil, "copyfileobj", write_partially)
    with pytest.raises(SystemExit, match="2"):
        reduce_file(source)
    assert "No space left" in capsys.readouterr().err
    assert source.with_name("out.csv").read_text() == "earlier"


def test_comparison_on_raw_table(source, capsys):
    main(["--data", str(source), "--target", "label", "--model", "ridge"])
    assert "60 rows, 4 features, 2 classes" in capsys.readouterr().out


def test_npz_input_is_written_as_table(tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 2))
    np.savez(tmp_path / "in.npz", X=X, y=np.array(["a", "b"] * 20))
    main([f"--data={tmp_path}/in.npz", "--size=0.25", f"--output={tmp_path}/out.csv"])
    result = pd.read_csv(tmp_path / "out.csv")
    assert len(result) == 10
    assert_allclose(result[["x0", "x1"]], X[result["source_index"]])


def test_missing_duckdb_names_the_extra(source, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    for name in ("sklearn_coresets._cli.tables", "sklearn_coresets._cli.main"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    from sklearn_coresets._cli.main import main as reimported_main

    with pytest.raises(SystemExit, match="2"):
        reimported_main(["--data", str(source), "--target", "label"])
    assert "'cli' extra" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["label", *HEADER[1:]], *ROWS], "more than one column 'label'"),
        ([HEADER, *([*row[:4], row[2]] for row in ROWS)], "pass --categorical label"),
    ],
)
def test_ambiguous_target_is_a_usage_error(rows, message, tmp_path, capsys):
    with pytest.raises(SystemExit):
        reduce_file(write_csv(tmp_path / "data.csv", rows))
    assert message in capsys.readouterr().err

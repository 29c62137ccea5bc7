"""Compare a tuned coreset with a random sample and all rows, or write a coreset to a file."""

import argparse
from pathlib import Path
from typing import Any

from .._constructions.sampling.importance import ImportanceCoreset
from .._numerics.rows import Array
from .._preprocessing.table_encoder import TableEncoder
from .._utils.containers import take_rows
from .comparison import MODELS, Comparison, split_train_test
from .datasets import encode_target, generate_dataset, read_npz
lazy from .tables import make_table, read_table, split_features_and_target, write_coreset

_CSV_OPTIONS = (
    *("delim", "quote", "skip", "encoding"),
    *("decimal_separator", "thousands", "dateformat", "timestampformat"),
)


def _parse_size(text: str) -> float:
    size = (
        int(text)
        if text.isdecimal()
        else float(text)
        if text.replace(".", "", 1).isdecimal()
        else 0
    )
    if size <= 0 or (isinstance(size, float) and size > 1):
        raise argparse.ArgumentTypeError(
            f"expected a positive row count or a fraction in (0, 1]; got {text!r}"
        )
    return size


def _parse_csv_option(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not separator or name not in _CSV_OPTIONS:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE with NAME in {_CSV_OPTIONS}")
    return name, value


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m sklearn_coresets", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FILE",
        help="CSV, Parquet, or .npz with the arrays X and y (default: generated data)",
    )
    parser.add_argument("--target", metavar="COLUMN", help="the target of a CSV or Parquet file")
    parser.add_argument(
        "--task", choices=["classification", "regression"], help="default: inferred from the target"
    )
    parser.add_argument(
        "--size",
        type=_parse_size,
        metavar="N",
        help="rows or fraction to write; without --output, the coreset's maximum size",
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--model", nargs="+", choices=MODELS, help="default: all four")
    action.add_argument(
        "--output", type=Path, metavar="FILE", help="write the coreset as .csv or .parquet"
    )
    parser.add_argument(
        "--categorical", nargs="+", default=[], metavar="COLUMN", help="columns to read as text"
    )
    parser.add_argument(
        "--csv",
        type=_parse_csv_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"override a detected CSV setting: {', '.join(_CSV_OPTIONS)}",
    )
    return parser


def _check_arguments(args: argparse.Namespace) -> None:
    if args.data is None and (args.target or args.output):
        raise ValueError("--target and --output require --data")
    if args.target is None and (args.csv or args.categorical):
        raise ValueError("--csv and --categorical require --target")
    if args.output is not None:
        if args.output.suffix.lower() not in (".csv", ".parquet", ".pq"):
            raise ValueError(f"--output must end in .csv or .parquet; got {args.output}")
        if args.output.exists() and args.output.samefile(args.data):
            raise ValueError("--output must differ from --data")


def _load_data(args: argparse.Namespace) -> tuple[Any, Any, Any]:
    """Return the features, the target, and the table that they come from or None."""
    if args.data is None:
        return *generate_dataset(), None
    if args.target is None:
        return *read_npz(args.data), None
    table = read_table(args.data, options := dict(args.csv), args.categorical)
    has_date_format = "dateformat" in options or "timestampformat" in options
    return *split_features_and_target(table, args.target, args.categorical, has_date_format), table


def _compare_models(args: argparse.Namespace, X: Any, y: Array, has_classes: bool) -> None:
    train, test = split_train_test(y, has_classes)
    target = f"{y.max() + 1} classes" if has_classes else "a numeric target"
    print(
        f"{args.data or 'Generated data'}: {len(y):,} rows, {X.shape[1]} features, {target}; "
        f"{len(test):,} rows are held out.\nA coreset's seconds include the reduction.\n"
    )
    X = TableEncoder().fit(take_rows(X, train)).transform(X)
    comparison = Comparison(X[train], y[train], X[test], y[test], has_classes)
    comparison.print_table(args.model or list(MODELS), args.size)


def _run_command(args: argparse.Namespace) -> None:
    _check_arguments(args)
    X, y, table = _load_data(args)
    encoded_y, has_classes = encode_target(y, args.task)
    if args.output is None:
        _compare_models(args, X, encoded_y, has_classes)
        return
    step = ImportanceCoreset(size=args.size, stratify=has_classes, random_state=0)
    coreset = step.fit_reduce(X, encoded_y)
    write_coreset(table or make_table(X, y), coreset, args.output)
    task = "classification" if has_classes else "regression"
    print(f"Wrote {len(coreset):,} of {len(y):,} rows to {args.output}, for {task}.")


def main(argv: list[str] | None = None) -> None:
    """Run the command for the arguments ``argv``; exit with status 2 on invalid input."""
    parser = _build_parser()
    args = parser.parse_args(argv)
    try:
        _run_command(args)
    except ModuleNotFoundError as error:
        parser.error(f"{error}: CSV and Parquet require sklearn-coresets with its 'cli' extra")
    except OSError as error:
        parser.error(str(error))
    except (ValueError, MemoryError) as error:
        parser.error(f"{args.data}: {error}" if args.data else str(error))

"""The comparison that the command line prints, and its ``.npz`` input."""

import re

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

from sklearn_coresets._cli import comparison, datasets
from sklearn_coresets._cli.main import main

X, y = make_blobs(400, random_state=0)


@pytest.fixture
def run_on_arrays(tmp_path, capsys):
    def run_command(*arguments, **arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        main(["--data", str(tmp_path / "data.npz"), *arguments])
        return capsys.readouterr().out

    return run_command


def test_default_data_is_labeled_as_generated(monkeypatch, capsys):
    monkeypatch.setattr(datasets, "_GENERATED_ROW_COUNT", 2000)
    main(["--model", "ridge", "--size", "100"])
    output = capsys.readouterr().out
    assert output.startswith("Generated data: 2,000 rows")
    assert re.search(r"coreset, epsilon=\S+ +100 .*\nridge +random sample +100 ", output)
    X, y = datasets.generate_dataset()
    train, test = comparison.split_train_test(y, has_classes=True)
    X = StandardScaler().fit(X[train]).transform(X)
    expected = RidgeClassifier().fit(X[train], y[train]).score(X[test], y[test])
    assert re.search(rf"all rows +1,500 +{expected:.4f}", output)


def test_integer_regression_target(run_on_arrays):
    output = run_on_arrays("--model", "ridge", "svc", X=X, y=(100 * X[:, 0]).astype(int))
    assert "a numeric target" in output
    assert len(re.findall(r"all rows +300 +(0\.9|1\.0)", output)) == 2


def test_rare_classes_are_in_every_training_split(run_on_arrays):
    labels = np.r_[3, 4, 4, y[3:]]
    for fold_count in (3, 4):
        folds = comparison.assign_folds(labels, True, fold_count)
        assert all(len(set(labels[folds != fold])) == 5 for fold in range(fold_count))
    assert "5 classes" in run_on_arrays("--model", "svc", "bagging", X=X, y=labels)


def test_slow_svc_on_all_rows_is_skipped(run_on_arrays, monkeypatch):
    monkeypatch.setattr(comparison, "_MAX_SVM_COST", 1)
    output = run_on_arrays("--model", "svc", "ridge", X=X, y=y)
    assert re.search(r"svc +all rows: skipped", output)
    assert re.search(r"ridge +all rows +300", output)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"labels": np.arange(30)}, "found ['X', 'labels']"),
        ({"y": np.zeros(30)}, "two classes"),
        ({"y": np.zeros(29)}, "inconsistent"),
        ({"y": np.array(["a", "b"] * 15, object)}, "astype(str)"),
    ],
)
def test_invalid_arrays_give_usage_error(arrays, message, run_on_arrays, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_on_arrays(X=np.eye(30), **arrays)
    assert message in capsys.readouterr().err


def test_corrupt_or_missing_npz_gives_usage_error(tmp_path, capsys):
    path = tmp_path / "data.npz"
    np.savez_compressed(path, X=X, y=y)
    content = path.read_bytes()
    for offset in (0, 55, 70, 500):
        path.write_bytes(content[:offset] + b"\xff" * 8 + content[offset + 8 :])
        with pytest.raises(SystemExit, match="2"):
            main(["--data", str(path)])
        assert "data.npz" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        main(["--data", str(tmp_path / "missing.npz")])
    assert "missing.npz" in capsys.readouterr().err

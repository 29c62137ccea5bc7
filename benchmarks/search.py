"""A search of 20 forests on a cached coreset, beside grid and halving searches on all rows.

Each search has 3 folds and ends with a refit on all rows, which is in its time.
"""

import tempfile

from baselines import measure_fit, split_dataset
from harness import make_parser, print_header, print_row
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, KFold

import sklearn_coresets as sc

GRID = {"max_depth": [5, 10, 15, 20, None], "min_samples_leaf": [1, 4, 16, 64]}


def run_search(directory, name, method, tree_count):
    X, y, *test = split_dataset(directory, name, 0)
    forest = RandomForestClassifier(tree_count, random_state=0)
    options = {"cv": KFold(3), "refit": False}

    def fit():
        with tempfile.TemporaryDirectory() as memory:
            if method == "coreset":
                steps = [
                    ("coreset", sc.ImportanceCoreset(size=0.05, random_state=0)),
                    ("model", forest),
                ]
                grid = {f"model__{key}": values for key, values in GRID.items()}
                search = GridSearchCV(sc.Pipeline(steps, memory=memory), grid, **options)
            elif method == "halving":
                search = HalvingGridSearchCV(forest, GRID, random_state=0, **options)
            else:
                search = GridSearchCV(forest, GRID, **options)
            best_params = search.fit(X, y).best_params_
        forest.set_params(
            **{key.removeprefix("model__"): value for key, value in best_params.items()}
        )
        forest.fit(X, y)
        return len(y)

    result = measure_fit(forest, name, "forest", fit, *test)
    return name, method, f"{result.score:.4f}", result.seconds


if __name__ == "__main__":
    parser = make_parser(__doc__, True)
    parser.add_argument("--only", nargs="+", default=["skin", "kddcup99", "covertype_full"])
    parser.add_argument("--trees", type=int, default=10)
    args = parser.parse_args()
    print_header("Data", "Search", "Accuracy", "CPU seconds")
    for cells in Parallel(-1, return_as="generator")(
        delayed(run_search)(args.data, name, method, args.trees)
        for name in args.only
        for method in ("grid", "halving", "coreset")
    ):
        print_row(*cells)

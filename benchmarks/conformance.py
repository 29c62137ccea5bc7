"""Every classifier and regressor on a weighted coreset, against a plain stratified sample.

The models are those of ``sklearn.utils.all_estimators()``, LightGBM and XGBoost, and the
common meta-estimators around models that read weights in different ways. The score is
accuracy or R². With a 1% minority, average precision is reported too: it rests on 20
rows of that class, so it varies by about 0.1 between samples.
"""

import inspect
import tempfile
import warnings
from functools import partial

import numpy as np
from harness import make_parser, print_header, print_row
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, model_selection, multiclass, pipeline
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification, make_friedman1
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import average_precision_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler, scale
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators, get_tags
from xgboost import XGBClassifier, XGBRegressor

import sklearn_coresets as sc

TOLERANCES = {"Uniform": 0.02, "KMeans": 0.05, "Medoid": 0.05, "Kernel": 0.05}
MEAN_TOLERANCE = 0.2
TEST_ROW_COUNT = 10_000


def make_default_instance(model_class, base_model):
    """Return an instance with default parameters, and ``base_model`` where one is required."""
    arguments = {"estimator": base_model, "estimators": [("base", base_model)]}
    parameters = inspect.signature(model_class).parameters
    required = [name for name, each in parameters.items() if each.default is each.empty]
    if model_class.__name__.endswith("Chain") or "SelfTraining" in model_class.__name__:
        required = ["estimator"]
    return model_class(**{name: clone(arguments[name], safe=False) for name in required})


def wrap_in_meta_estimators(model):
    """Yield ``model`` inside each of the common meta-estimators."""
    scaled = pipeline.make_pipeline(StandardScaler(), model)
    yield model_selection.GridSearchCV(scaled, {"standardscaler__with_std": [True, False]}, cv=3)
    if is_classifier(model):
        yield ensemble.VotingClassifier([("base", model)], voting="soft")
        yield ensemble.StackingClassifier([("base", model)], cv=3)
        yield ensemble.BaggingClassifier(model, 5)
        yield multiclass.OneVsRestClassifier(model)
        yield CalibratedClassifierCV(model, cv=3)
    else:
        yield ensemble.VotingRegressor([("base", model)])
        yield ensemble.StackingRegressor([("base", model)], cv=3)
        yield ensemble.BaggingRegressor(model, 5)
        yield TransformedTargetRegressor(model, transformer=StandardScaler())


def list_models():
    """Return the models by name."""
    bases = {"classifier": linear_model.LogisticRegression(), "regressor": linear_model.Ridge()}
    models = {
        name: make_default_instance(model_class, base_model)
        for kind, base_model in bases.items()
        for name, model_class in all_estimators(kind)
    }
    boosters = [LGBMClassifier(verbose=-1), LGBMRegressor(verbose=-1)]
    boosters += [XGBClassifier(), XGBRegressor()]
    models |= {type(model).__name__: model for model in boosters}
    inner_models = [
        *(linear_model.LogisticRegression(), linear_model.SGDRegressor()),
        *(LinearDiscriminantAnalysis(), linear_model.Lars()),
        *(KNeighborsClassifier(), KNeighborsRegressor()),
        *(DecisionTreeClassifier(min_samples_leaf=10), DecisionTreeRegressor(min_samples_leaf=10)),
        *(LGBMClassifier(n_estimators=30, verbose=-1), XGBRegressor(n_estimators=30)),
    ]
    for model in inner_models:
        for wrapper in wrap_in_meta_estimators(model):
            models[f"{type(wrapper).__name__}({type(model).__name__})"] = wrapper
    return models


def list_cases():
    """Return the pairs of a model's name and a task."""
    return [
        (name, task)
        for name, model in list_models().items()
        for task in (["balanced", "minority"] if is_classifier(model) else ["regression"])
    ]


def make_data(task, row_count, seed):
    total = row_count + TEST_ROW_COUNT
    if task == "regression":
        X, y = make_friedman1(total, 8, noise=1.0, random_state=seed)
        return scale(X), y / y.std()
    options = {"weights": [0.99], "flip_y": 0} if task == "minority" else {}
    X, y = make_classification(
        total, 8, n_informative=5, n_redundant=0, random_state=seed, **options
    )
    return scale(X), y


def adapt_data(model, X, y):
    """Return the data in the domain that the model's tags declare."""
    tags = get_tags(model)
    if tags.input_tags.positive_only:
        X = np.floor(X.clip(-3, 3) + 3)
    if not tags.input_tags.two_d_array:
        X = X[:, 3:4]
    if tags.target_tags.positive_only:
        y = y.clip(0.01)
    if not tags.target_tags.single_output:
        y = np.column_stack([y, y])
    return X, y


def evaluate_model(model, task, X, y):
    """Return the score, mean prediction and average precision of a fitted model."""
    has_probabilities = task != "regression" and y.ndim == 1 and hasattr(model, "predict_proba")
    predictions = model.predict_proba(X)[:, 1] if has_probabilities else model.predict(X)
    if task != "minority" or y.ndim > 1:
        return model.score(X, y), predictions.mean(), np.nan
    has_margins = not has_probabilities and hasattr(model, "decision_function")
    ranking = model.decision_function(X) if has_margins else predictions
    return model.score(X, y), predictions.mean(), average_precision_score(y, ranking)


def compare_constructions(model, task, constructions, row_count, size, seed, memory=None):
    """Return the result of ``evaluate_model`` for each construction, and for the "sample".

    The sample has the rows of ``UniformCoreset``, without weights. A model that fails on
    it has no result.
    """
    model = clone(model)
    model.set_params(**{name: seed for name in model.get_params() if name.endswith("random_state")})
    X, y = adapt_data(model, *make_data(task, row_count, seed))
    train, test = (X[:row_count], y[:row_count]), (X[row_count:], y[row_count:])
    options = {"size": size, "random_state": seed, "min_class_size": 0}
    sample = sc.UniformCoreset(stratify=task != "regression" and y.ndim == 1, **options)
    with warnings.catch_warnings(action="ignore"):
        try:
            rows = sample.fit_reduce(*train)
            results = {"sample": evaluate_model(clone(model).fit(rows.X, rows.y), task, *test)}
        except ValueError, IndexError:
            return {}
        results["truth"] = 1.0, test[1].mean(), np.nan
        for name in constructions:
            # At size=2000 this is the default, and the minority's proportion.
            step = getattr(sc, f"{name}Coreset")(
                size=size, min_class_size=size // 100, random_state=seed
            )
            fitted = sc.make_pipeline(step, clone(model), memory=memory).fit(*train)
            results[name] = evaluate_model(fitted, task, *test)
    return results


def list_violations(results):
    """Return a description of each result that is outside its tolerance."""
    score, mean, _ = results["sample"]
    violations = [
        f"{name} score {results[name][0]:.3f} against {score:.3f}"
        for name in results.keys() & TOLERANCES
        if results[name][0] < score - TOLERANCES[name]
    ]
    # Weights weaken regularization as all rows do, which may move the mean toward the truth.
    low, high = sorted([mean, results["truth"][1]])
    if not (1 - MEAN_TOLERANCE) * low <= results["Uniform"][1] <= (1 + MEAN_TOLERANCE) * high:
        violations.append(f"Uniform mean {results['Uniform'][1]:.4f} against {mean:.4f}")
    return sorted(violations)


def format_scores(result):
    score, _, precision = result
    return f"{score:.3f}" + ("" if np.isnan(precision) else f" ({precision:.2f})")


def average_runs(runs):
    runs = [run for run in runs if run]
    return runs and {name: np.mean([run[name] for run in runs], axis=0) for name in runs[0]}


def run_case(model, task, seed_count, memory):
    """Return the results of one seed, or of ``seed_count`` if that one is outside a tolerance."""
    run = partial(compare_constructions, model, task, TOLERANCES, 50_000, 2000, memory=memory)
    runs = [run(0)]
    if not runs[0] or list_violations(runs[0]):
        runs += map(run, range(1, seed_count))
    return average_runs(runs)


if __name__ == "__main__":
    arguments = make_parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--only", nargs="+", default=[""], help="substrings of model names")
    arguments.add_argument("--jobs", type=int, default=-1)
    args = arguments.parse_args()
    models = list_models()
    cases = [case for case in list_cases() if any(text in case[0] for text in args.only)]
    print_header("Model", "Task", "Sample", *TOLERANCES, "Outside the tolerance")
    with tempfile.TemporaryDirectory() as memory:
        outcomes = Parallel(args.jobs, return_as="generator")(
            delayed(run_case)(models[name], task, args.seeds, memory) for name, task in cases
        )
        for case, results in zip(cases, outcomes):
            if results:
                print_row(
                    *case,
                    *(format_scores(results[name]) for name in ("sample", *TOLERANCES)),
                    "; ".join(list_violations(results)),
                )
            else:
                print_row(*case, "fails on the sample")

"""Archetypes and coresets evolved for one classifier."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags
from tqdm import tqdm

from ..._numerics.memory import check_memory_available
from ..._numerics.rows import Array
from ..._utils.docstrings import fill_docstring
from ..._utils.sklearn_compat import Interval, StrOptions
from ..._utils.targets import Classes
from ...base import Data, FitResult, Group, ModelAwareCoreset
from ...base._allocation import count_required_rows
from ...base._holdout import split_group
from .descent import GradientRefiner
from .evolution import evolve_population
from .fitness import Fitness, SearchProblem
from .front import FrontMember, score_best_candidates, select_pareto_front
from .population import Population, stack_populations
from .refinement import extend_to_size, pad_candidate, refine_candidates
from .variation import VariationOperators

_FITNESS_ROWS = 2048
_POOL_ROWS = 65536
_MIN_POPULATION_SIZE = 16
# Per default fit, in the units of ``BatchModel.estimate_cost``.
_COST_BUDGET = 3e10  # For the evolution alone.
_EVOLUTION_BUDGET, _LOCAL_SEARCH_BUDGET = 7e8, 6.5e9  # With ``refine``.

_SHARED_DOCSTRING = """\
Parameters
----------
estimator : classifier, default=None
    The model to optimize for. None means the later steps of ``sklearn_coresets.Pipeline``,
    and ``SVC()`` outside one. The result is specific to an ensemble's random draws,
    so train with the same ``random_state``. ``sklearn_coresets.Pipeline`` does so.
population_size : int, default=200
    The number of candidates that survive each generation.
n_offspring : int, default=400
    The number of new candidates in each generation.
n_generations : int, default=None
    None means the paper's 200, or fewer where candidates are costly to score.
    It means none where ``refine`` follows the gradient of the estimator's accuracy.
n_iter_no_change : int or None, default=30
    Stop when the front has not changed for this many generations.
scoring : str or callable, default=None
    The score to maximize. None means accuracy.
weighted : bool, default=True
    Whether the archetypes of a class divide its total weight. The paper uses 1 for each.
    ``fit_transform`` evolves them as the repeated rows that it returns.
refine : bool or "auto", default="auto"
    Whether to refine the sets. "auto" does so above 2,048 training rows. ``EvoArch``
    refines sets of growing size by gradient descent through ``SVC``, ``RidgeClassifier``
    or ``LogisticRegression``, and through a smooth surrogate for other models. Local
    search on the largest set follows for other models, other scores and ``EvoCore``.
epsilon : float, default=None
    Take the smallest member of the front whose merit is within this of the
    best. With no ``size`` either, 0.005. Without
    ``size``, the search goes up to a tenth of the rows, and at most 50. With ``size``
    alone, the best sets are extended to ``size`` rows and improved by local search.
{cv}
{parameters}
{preprocessor}
n_jobs : int, default=None
    The threads for batches; None means as many as BLAS may use. Also the joblib
    workers for a model that is fitted once for each candidate.
verbose : bool, default=False
    Whether to show a progress bar.

Attributes
----------
pareto_front_ : list of named tuples
    By ascending size: ``size``, ``train_score``, ``validation_score``, ``merit`` and
    ``coreset``. The merit is the mean of the two scores; on up to 1,536 rows, half of
    it is instead the score on the rows with a little noise added. All scores come from
    the real estimator. Empty if nothing was left to search.
n_iter_ : int
    The number of generations run.
{attributes}

See Also
--------
GuidedCoreset : Faster instance selection for a given model, also for regression.
MedoidCoreset : Prototype selection that needs no model.

References
----------
P. Barbiero, G. Squillero and A. Tonda, "Beyond coreset discovery: evolutionary
archetypes", GECCO 2019."""


class _Evolution(ModelAwareCoreset):
    """NSGA-II on a set's size and the error of the model that is trained on it."""

    _parameter_constraints = {
        **ModelAwareCoreset._parameter_constraints,
        "population_size": [Interval(Integral, 2, None, closed="left")],
        "n_offspring": [Interval(Integral, 1, None, closed="left")],
        "n_generations": [Interval(Integral, 0, None, closed="left"), None],
        "n_iter_no_change": [Interval(Integral, 1, None, closed="left"), None],
        "weighted": ["boolean"],
        "refine": ["boolean", StrOptions({"auto"})],
    }
    _selects_rows: ClassVar[bool]

    def __init__(
        self,
        estimator: Any = None,
        *,
        population_size: int = 200,
        n_offspring: int = 400,
        n_generations: int | None = None,
        n_iter_no_change: int | None = 30,
        scoring: Any = None,
        cv: Any = None,
        weighted: bool = True,
        refine: bool | str = "auto",
        epsilon: float | None = None,
        size: float | None = None,
        stratify: bool | str = "auto",
        min_class_size: int = 20,
        class_allocation: str | dict[Any, int] = "auto",
        preprocessor: Any = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            estimator=estimator,
            scoring=scoring,
            cv=cv,
            epsilon=epsilon,
            size=size,
            stratify=stratify,
            min_class_size=min_class_size,
            class_allocation=class_allocation,
            preprocessor=preprocessor,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.population_size = population_size
        self.n_offspring = n_offspring
        self.n_generations = n_generations
        self.n_iter_no_change = n_iter_no_change
        self.weighted = weighted
        self.refine = refine

    def _store_diagnostics(self, diagnostics: tuple[list[FrontMember], int] | None) -> None:
        self.pareto_front_, self.n_iter_ = diagnostics or ([], 0)

    def _search_coreset(
        self, group: Group, classes: Classes | None, estimator: Any
    ) -> FitResult[Any]:
        if classes is None:
            raise ValueError(
                f"Unknown label type: {type(self).__name__} needs class labels. Set "
                "stratify=True if y holds classes, or use GuidedCoreset for regression."
            )
        rng, codes = group.make_rng(), classes.codes
        train, validation = split_group(group, codes, 1 / 3, rng)
        refines = len(train) > _FITNESS_ROWS if self.refine == "auto" else bool(self.refine)
        # It can learn from all the rows that validation does not need.
        if refines and group.data.cv is None:
            train, validation = split_group(
                group, codes, np.clip(_FITNESS_ROWS / len(codes), 0.1, 1 / 3), rng
            )
        required = np.bincount(codes, group.keep) == 0
        pool = _select_pool(train[~group.keep[train]], codes, group.keep)
        n_kept = group.keep.sum()
        capacity = min(len(group) // 10, 50) if group.size is None else group.size - n_kept
        min_counts = count_required_rows(group, classes)
        if group.epsilon is None:  # ``size`` alone: held-out rows join the pool if it needs them.
            is_deficient = np.bincount(codes[pool], minlength=len(min_counts)) < min_counts
            is_needed = (is_deficient[codes] | (len(pool) < capacity)) & ~group.keep
            pool = np.append(pool, np.setdiff1d(np.flatnonzero(is_needed), pool))
        max_size = int(max(min(capacity, len(pool)), required.sum()))
        uses_gradients = refines and not self._selects_rows
        problem = SearchProblem(self, group, codes, pool, estimator, max_size, uses_gradients)
        operators = VariationOperators(
            problem.X[pool], codes[pool], required, max_size, self._selects_rows, rng
        )
        if len(classes.names) == 1 or max_size == 0:  # All candidates are equivalent.
            candidate = operators.sample_candidates(1).resize_slots(int(required.sum()))
            if group.epsilon is None and max_size:
                candidate = pad_candidate(operators, candidate, min_counts)
            return FitResult(problem.build_coreset(candidate), None)

        with warnings.catch_warnings():
            # Sets of about one row for each class are intended.
            warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
            members, chosen, n_iter = self._find_members(
                problem, operators, min_counts, (train, validation), refines
            )
        front = select_pareto_front(members)
        if group.epsilon is not None:
            min_merit = max(member.merit for member in front) - group.epsilon
            chosen = next((member for member in front if member.merit >= min_merit), front[-1])
        return FitResult(chosen.coreset, (front, n_iter), adapts_model=problem.adapts_model)

    def _find_members(
        self,
        problem: SearchProblem,
        operators: VariationOperators,
        min_counts: Array,
        split: tuple[Array, Array],
        refines: bool,
    ) -> tuple[list[FrontMember], FrontMember, int]:
        """Return the best set of each size, the result for ``size`` alone, and ``n_iter_``."""
        rng, refined_sets = operators.rng, []
        is_gradient_enough = problem.differentiable is not None and problem.scores_accuracy
        if refines and not self._selects_rows:
            refiner = GradientRefiner(problem, rng)
            refined_sets = [refiner.grow_sets(operators.required, min_counts, operators.max_size)]
            if is_gradient_enough and not self.n_generations:
                members = score_best_candidates(problem, refined_sets[0], *split, rng)
                return members, members[-1], 0

        fitness = problem.make_fitness(split[0], _FITNESS_ROWS)
        last_front, archive, n_iter = self._run_evolution(operators, fitness, refines)
        # On few rows, the late generations may have overfitted.
        candidates = stack_populations(last_front if refines else archive, *refined_sets)
        if refines and not is_gradient_enough:
            best = refine_candidates(problem, operators, candidates, _LOCAL_SEARCH_BUDGET)
            candidates = stack_populations(candidates, best)
        members = score_best_candidates(problem, candidates, *split, rng)
        if problem.group.epsilon is not None:
            return members, members[-1], n_iter
        n_evaluations = n_iter * self.n_offspring // 10
        candidates = extend_to_size(operators, fitness, candidates, min_counts, n_evaluations)
        return members, score_best_candidates(problem, candidates, *split, rng)[-1], n_iter

    def _run_evolution(
        self, operators: VariationOperators, fitness: Fitness, refines: bool
    ) -> tuple[Population, Population, int]:
        """Run ``evolve_population``, within the default budget if ``n_generations`` is None."""
        population_size, n_generations = self.population_size, self.n_generations
        if n_generations is None:
            budget = _EVOLUTION_BUDGET if refines else _COST_BUDGET
            max_evaluations = budget / fitness.estimate_cost(operators.max_size // 2 + 1)
            n_generations = int(np.clip(max_evaluations / self.n_offspring, not refines, 200))
            if not n_generations:
                population_size = min(
                    population_size, max(int(max_evaluations), _MIN_POPULATION_SIZE)
                )
        n_candidates = 3 * (population_size + (self.n_offspring if n_generations else 0))
        check_memory_available(
            8 * n_candidates * operators.max_size * (operators.X.shape[1] + 3),
            f"A population of sets of up to {operators.max_size:,} rows",
        )
        with tqdm(
            desc=type(self).__name__,
            total=n_generations,
            unit="generation",
            disable=not self.verbose,
        ) as bar:
            return evolve_population(
                operators,
                fitness,
                population_size,
                self.n_offspring,
                n_generations,
                self.n_iter_no_change,
                bar.update,
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


def _select_pool(rows: Array, codes: Array, keep: Array) -> Array:
    """Return the first of ``rows`` to draw archetypes from, with every class among them."""
    if not len(rows):
        return np.flatnonzero(~keep)
    first_rows = rows[np.unique(codes[rows], return_index=True)[1]]
    return np.append(rows[:_POOL_ROWS], np.setdiff1d(first_rows, rows[:_POOL_ROWS]))


@fill_docstring(evolution=_SHARED_DOCSTRING)
class EvoArch(_Evolution):
    """Dataset distillation: a few synthetic rows, evolved to maximize a classifier's score.

    NSGA-II trades a set's size against the error of the classifier trained on it, on
    two thirds of the rows. The other third helps to choose from the front. On large
    data, gradient descent moves the archetypes and their weights (see ``refine``), and
    as little as a tenth is held out. The archetypes are floats, and ``coreset_.indices``
    is None.

    {evolution}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import RidgeClassifier
    >>> from sklearn_coresets import EvoArch, make_pipeline
    >>> X, y = load_iris(return_X_y=True)
    >>> model = make_pipeline(EvoArch(random_state=0), RidgeClassifier()).fit(X, y)
    >>> len(model[0].coreset_) < 10, model.score(X, y) > 0.95
    (True, True)
    """

    _selects_rows = False
    _encoding_method = None

    def fit_preprocessor(self, data: Data, is_stream: bool = False) -> None:
        """Raise for a transformer, since synthetic rows cannot be decoded."""
        if data.source is not None:
            raise ValueError(
                "EvoArch synthesizes rows in the columns of X, so preprocessor cannot be a "
                "transformer. Put it in a step ahead of EvoArch, or use EvoCore."
            )


@fill_docstring(evolution=_SHARED_DOCSTRING)
class EvoCore(_Evolution):
    """Evolutionary instance selection: the search of ``EvoArch``, over input rows only.

    Where ``EvoArch`` moves or relabels an archetype, this swaps a row for another.

    {evolution}
    """

    _selects_rows = True

    def _restore_input_rows(self, result: FitResult[Any], data: Data) -> FitResult[Any]:
        front, n_iter = result.diagnostics or ([], 0)
        front = [member._replace(coreset=data.restore_rows(member.coreset)) for member in front]
        return replace(super()._restore_input_rows(result, data), diagnostics=(front, n_iter))

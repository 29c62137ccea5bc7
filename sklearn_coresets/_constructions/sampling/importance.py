"""Importance sampling under a pilot model."""

from dataclasses import replace

import numpy as np
from tqdm import tqdm

from ..._data import Downstream, StepOutput
from ..._merging.partitions import PartitionedInput
from ..._numerics.rows import Array
from ..._utils.docstrings import fill_docstring
from ..._utils.targets import Classes
from ...base import FitResult, Group
from ...base._allocation import count_required_rows, keep_rare_classes
from ...base._budgeted import SupervisedCoreset
from ...base._collection import CollectionSampler
from .distributed_importance import sample_collection_by_importance
from .sampler import ImportanceSampler

type Scores = tuple[Array | None, Array | None]


@fill_docstring()
class ImportanceCoreset(SupervisedCoreset[Scores]):
    """Importance sampling for trees, boosting and linear models, with any kind of target.

    Duplicate rows are merged. A pilot of a few small decision trees then scores every row
    in time linear in their number, and rows on which the trees disagree or err are sampled
    more often. Inverse probability weights keep predicted probabilities and means unbiased.
    This kind of subsampling is also called data pruning or hard-example mining.

    It does not depend on the later steps, so ``memory=`` caches it across a search.

    Parameters
    ----------
    epsilon : float, default=None
        The relative error of the pilot's loss. With no ``size`` either, 0.02, on at
        least 1,000 rows.
    {parameters}
    {execution}

    Attributes
    ----------
    importances_ : ndarray of shape (n_samples,)
        The sampling score of each input row, or 0 if its weight is zero. None for a
        Dask collection, whose scores stay on the workers.
    label_error_scores_ : ndarray of shape (n_samples,)
        From 0 to 1, how strongly the pilot contradicts each row's target. The highest
        scores mark label noise. None for a Dask collection.
    {attributes}

    See Also
    --------
    GuidedCoreset : Selects a construction and a size for a given model.
    SupportVectorCoreset : The construction for ``SVC`` and ``SVR``.

    References
    ----------
    W. Fithian and T. Hastie, "Local case-control sampling", Annals of Statistics, 2014.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from sklearn_coresets import ImportanceCoreset, make_pipeline
    >>> X, y = make_moons(10_000, noise=0.1, random_state=0)
    >>> step = ImportanceCoreset(size=0.05, random_state=0)
    >>> make_pipeline(step, RandomForestClassifier(20)).fit(X, y).score(X, y) > 0.99
    True
    """

    _encoding_method = "ordinal"

    def _store_diagnostics(self, diagnostics: Scores) -> None:
        self.importances_, self.label_error_scores_ = diagnostics

    def _reduce_group(self, group: Group, classes: Classes | None) -> FitResult[Scores]:
        group = keep_rare_classes(group, classes)
        count_required_rows(group, classes)  # An infeasible size should raise before the pilot.
        with tqdm(desc="ImportanceCoreset", total=2, unit="stage", disable=not self.verbose) as bar:
            sampler, _ = ImportanceSampler.fit_pilot(group, classes, group.size or len(group) // 20)
            bar.update()
            selection = sampler.select_within_budget(group, classes)
            bar.update()
        scores, rows = (
            np.zeros((2, len(group.data.weights))),
            group.get_input_indices(np.arange(len(group))),
        )
        for row, values in zip(scores, (sampler.scores.importances, sampler.scores.label_errors)):
            row[rows] = values[sampler.distinct.inverse]
        return replace(sampler.make_result(selection), diagnostics=tuple(scores))

    def _reduce_collection(
        self, collection: PartitionedInput, downstream: Downstream
    ) -> StepOutput:
        source = CollectionSampler(self, collection, downstream)
        with self._use_threads():
            if source.pilot_sample.is_complete:  # Then only out-of-bag votes are informative.
                output = source.reduce_sample(source.pilot_sample)
            else:
                output = sample_collection_by_importance(source)
        return output.replace_result(diagnostics=(None, None))

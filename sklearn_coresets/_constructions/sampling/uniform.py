"""The baseline: a random sample of each class."""

import math
from typing import Any

from sklearn.utils import Tags

from ..._numerics.sampling import sample_uniformly
from ..._utils.docstrings import fill_docstring
from ...base import Group, MergeableMixin, PerClassCoreset, Selection, SelectionTraits
from ...base._budgeted import EPSILON_CONSTRAINTS, SIZE_CONSTRAINTS

_DELTA = 0.05


@fill_docstring()
class UniformCoreset(MergeableMixin, PerClassCoreset[None]):
    """Random subsampling (undersampling) of each class, weighted to the class's total.

    It reads no values, so it accepts any table, a list of documents or a stack of images.
    By Hoeffding's inequality,
    ln(2/δ) / (2ε²) rows keep the mean of any one function with values in [0, 1] to
    within ε, with probability 1 - δ = 95%.

    Parameters
    ----------
    epsilon : float, default=None
        The error of such a mean, in each class. With no ``size`` either, 0.05.
    {parameters}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    KMeansCoreset : Sensitivity sampling, which retains small, distant clusters.
    GuidedCoreset : Data pruning that is optimized for an estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_coresets import UniformCoreset
    >>> UniformCoreset(size=30).fit_reduce(*load_iris(return_X_y=True))
    <Coreset of 30 rows × 4 features, total weight 150>
    """

    _parameter_constraints = {**EPSILON_CONSTRAINTS, **SIZE_CONSTRAINTS}
    _encoding_method = None
    _traits = SelectionTraits(default_epsilon=0.05, reweighting=None)  # It stays a plain sample.

    def __init__(
        self,
        *,
        epsilon: float | None = None,
        size: float | None = None,
        stratify: bool | str = "auto",
        min_class_size: int = 20,
        class_allocation: str | dict[Any, int] = "auto",
        random_state: Any = None,
    ) -> None:
        super().__init__(
            epsilon=epsilon,
            size=size,
            stratify=stratify,
            min_class_size=min_class_size,
            class_allocation=class_allocation,
            random_state=random_state,
        )

    def _select_rows(self, group: Group) -> Selection[None]:
        size = group.max_size
        if group.epsilon is not None:
            size = math.ceil(min(size, math.log(2 / _DELTA) / 2 / group.epsilon / group.epsilon))
        return Selection(*sample_uniformly(group.weights, size, group.make_rng()))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

"""The validation split, and the score of a trial model on it."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
lazy from sklearn.metrics import average_precision_score

from ..._numerics.duplicates import find_duplicates
from ..._numerics.rows import Array, Rows
from ..._utils.targets import Classes, get_class_codes
from ..._utils.validation import check_numbers
from ..._weighting import score_weighted
from ...base import Group
from ...base._allocation import count_required_rows
from ...base._distinct import encode_targets
from ...base._holdout import make_holdout, sample_classes, split_group
from ..support_vector.decision import is_supported_svm, predict_class_codes
from .margins import compute_margins

_MIN_VALIDATION_ROWS, _MAX_VALIDATION_ROWS = 5000, 30_000
_RARE_CLASS_FRACTION = 0.1  # Below this, accuracy says little about a binary classifier.


def _has_rare_class(priors: Array) -> bool:
    return len(priors) == 2 and priors.min() < _RARE_CLASS_FRACTION


class Validator:
    """Holds out rows of a group, and scores models that are fitted on ``train_indices``."""

    def __init__(self, group: Group, classes: Classes | None, estimator: Any, scoring: Any) -> None:
        self._group, self._estimator, self._scoring = group, estimator, scoring
        self._is_classification = classes is not None and is_classifier(estimator)
        self._codes = codes = get_class_codes(classes, len(group))
        train, held_out = split_group(group, codes, 0.2, group.make_rng())
        count = min(max(len(group) // 16, _MIN_VALIDATION_ROWS), _MAX_VALIDATION_ROWS)
        held_out, weights = sample_classes(group, codes, held_out, count)
        self._validation, self._validation_codes = (
            make_holdout(group, held_out, weights),
            codes[held_out],
        )
        # Held-out rows outside the validation sample would leak their group or their period.
        is_train = np.full(len(group), not group.data.has_custom_split)
        is_train[held_out], is_train[train] = False, True
        # Held-out rows are trained on too, if the others cannot fill a quota or ``size``.
        counts = np.bincount(codes, is_train & ~group.keep)
        is_short = counts < count_required_rows(group, classes)
        is_short |= counts.sum() + group.keep.sum() < max(group.size or 0, group.keep.sum() + 1)
        self.train_indices = np.flatnonzero(is_train | group.keep | is_short[codes])

    def get_constant_score(self) -> float:
        """Return the default score of a constant predictor."""
        if not is_classifier(self._estimator):
            return 0.0
        if not self._is_classification:  # Multi-output targets, or ``stratify=False``.
            label_ids = find_duplicates(Rows(encode_targets(self._group.y, None)))
            totals = np.bincount(label_ids, self._group.weights)
            return float(totals.max() / totals.sum())
        priors = np.bincount(self._codes, self._group.weights) / self._group.weights.sum()
        return float(priors.min() if _has_rare_class(priors) else priors.max())

    def compute_score(self, model: Any) -> float:
        """Return the score of ``model`` on the held-out rows."""
        X, y, weights = self._validation.X, self._validation.y, self._validation.sample_weight
        codes, has_probabilities = self._validation_codes, hasattr(model, "predict_proba")
        if self._scoring is None and self._is_classification:
            priors = np.bincount(codes, weights) / weights.sum()
            if self._group.epsilon is None and has_probabilities:
                errors = model.predict_proba(X) - (codes[:, None] == np.arange(len(priors)))
                return -float(np.average(np.square(errors).sum(axis=1), weights=weights))
            if self._group.epsilon is not None and _has_rare_class(priors):
                is_rare = np.full(len(codes), priors.argmin())
                margins = compute_margins(model, X, is_rare)
                return float(
                    average_precision_score(codes == is_rare, margins, sample_weight=weights)
                )
        is_accuracy = self._is_classification and self._scoring in (None, "accuracy")
        if is_accuracy and is_supported_svm(model) and not model.break_ties:
            predictions = predict_class_codes(model, check_numbers(X, "SVC"))
            return float(np.average(predictions == codes, weights=weights))
        is_multioutput = is_classifier(model) and not sparse.issparse(y) and np.ndim(y) == 2
        if self._scoring is None and is_multioutput:
            # Subset accuracy. ``accuracy_score`` rejects multiclass-multioutput targets.
            is_correct = np.asarray(model.predict(X)).reshape(np.shape(y)) == np.asarray(y)
            return float(np.average(is_correct.all(axis=1), weights=weights))
        return score_weighted(self._scoring, model, X, y, weights)

"""Per-sample classification margins."""

from typing import Any

import numpy as np

from ..._numerics.blocks import make_blocks
from ..._numerics.rows import Array
from ..._utils.containers import take_rows
from ..._utils.estimators import iter_leaf_steps
from ..._utils.validation import check_numbers
from ..support_vector.decision import compute_class_margins, compute_violations, is_supported_svm


def _has_pairwise_decisions(model: Any) -> bool:
    """Return whether ``decision_function`` has one column for each pair of classes."""
    *_, last = iter_leaf_steps(model)
    if hasattr(last, "best_estimator_"):
        return _has_pairwise_decisions(last.best_estimator_)
    return getattr(last, "decision_function_shape", None) == "ovo" and len(last.classes_) > 2


def compute_margins(model: Any, X: Any, codes: Array) -> Array:
    """Return the lead of each row's class over the best other one. Below zero is an error."""
    if is_supported_svm(model):
        return 1 - compute_violations(model, check_numbers(X, "SVC"), codes)
    class_count = len(model.classes_)

    def compute_block(rows: Any, labels: Array) -> Array:
        if not hasattr(model, "predict_proba") and _has_pairwise_decisions(model):
            return compute_class_margins(model.decision_function(rows), labels, class_count)
        method = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
        scores = model.predict(rows)[:, None] == model.classes_ if method is None else method(rows)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores.astype(float)
        own = np.arange(len(scores)), labels
        own_scores, scores[own] = scores[own], -np.inf
        return own_scores - scores.max(axis=1)

    blocks = make_blocks(len(codes), class_count // 8)
    return np.concatenate([compute_block(take_rows(X, block), codes[block]) for block in blocks])

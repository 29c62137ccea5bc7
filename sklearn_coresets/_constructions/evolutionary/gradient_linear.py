"""Implicit differentiation of linear classifiers with an L2 penalty.

With rows aᵢ = (xᵢ, 1), weights wᵢ and loss derivatives rᵢ, the coefficients W satisfy
Σ wᵢ aᵢ rᵢᵀ + penalty · W = 0, where the intercept has no penalty. The pullback solves one
linear system in the Hessian of that objective.
"""

from abc import abstractmethod

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import clone

from ..._numerics.rows import Array
from .gradients import DifferentiableModel, Pullback

_DAMPING = 1e-10  # Relative to the Hessian's diagonal. Softmax intercepts are not unique.


def _solve_hessian(
    design: Array, weights: Array, curvatures: Array, penalty: float, right_side: Array
) -> Array:
    """Return H⁻¹ ``right_side``. Curvatures of shape (1, 1) apply to each output separately."""
    n_rows, n_columns = design.shape
    if n_rows < n_columns - 1:  # Outside the span of the rows, H is the penalty alone.
        basis = np.zeros((n_columns, n_rows + 1))
        basis[:-1, :-1], basis[-1, -1] = np.linalg.qr(design[:, :-1].T).Q, 1
        projected = basis.T @ right_side
        solution = _solve_hessian(design @ basis, weights, curvatures, penalty, projected)
        return basis @ solution + (right_side - basis @ projected) / penalty
    n_outputs = curvatures.shape[1]
    terms = np.einsum("i,icd,ik->ickd", weights, curvatures, design).reshape(n_rows, -1)
    hessian = (design.T @ terms).reshape(n_columns * n_outputs, -1)
    diagonal = np.repeat(np.append(np.full(n_columns - 1, penalty), 0), n_outputs)
    hessian[np.diag_indices_from(hessian)] += diagonal + _DAMPING * (hessian.diagonal() + penalty)
    return np.linalg.solve(hessian, right_side.reshape(len(hessian), -1)).reshape(right_side.shape)


class _DifferentiableLinear(DifferentiableModel):
    supported_params = {"alpha", "C", "fit_intercept", "solver", "tol", "max_iter"}

    @property
    def penalty(self) -> float:
        """The coefficient of the L2 penalty."""
        C = getattr(self.estimator, "C", "deprecated")
        return self.estimator.alpha if isinstance(C, str) else 1 / C

    def is_supported(self) -> bool:
        # liblinear penalizes the intercept.
        is_positive = np.ndim(self.penalty) == 0 and self.penalty > 0
        return is_positive and self.estimator.solver != "liblinear"

    @abstractmethod
    def _differentiate_loss(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """Return each row's first and second loss derivatives for its scores."""

    def compute_logits(
        self, X: Array, y: Array, weights: Array, queries: Array, query_labels: Array
    ) -> tuple[Array, Pullback]:
        model = clone(self.estimator).fit(X, y, sample_weight=weights)
        W = np.atleast_2d(model.coef_).T
        outputs = slice(self.n_classes - W.shape[1], None)  # Two classes have one output.
        logits = np.zeros((len(queries), self.n_classes))
        logits[:, outputs] = queries @ W + model.intercept_

        def pull_back(gradient: Array) -> tuple[Array, Array]:
            gradient, targets = gradient[:, outputs], np.eye(self.n_classes)[y, outputs]
            scores = X @ W + model.intercept_
            residuals, curvatures = self._differentiate_loss(scores, targets)
            # An intercept absorbs the centering, which improves the condition number.
            origin = X.mean(axis=0) * model.fit_intercept
            design = np.c_[X - origin, np.full(len(X), model.fit_intercept)]
            W_gradient = np.vstack(
                [(queries - origin).T @ gradient, gradient.sum(axis=0) * model.fit_intercept]
            )
            adjoint = _solve_hessian(design, weights, curvatures, self.penalty, W_gradient)
            score_adjoints = design @ adjoint
            curved = score_adjoints.reshape(len(X), -1, curvatures.shape[1]) @ curvatures
            X_gradient = residuals @ adjoint[:-1].T + curved.reshape(len(X), -1) @ W.T
            return -weights[:, None] * X_gradient, -np.vecdot(score_adjoints, residuals)

        return logits, pull_back


class DifferentiableRidge(_DifferentiableLinear):
    @property
    def min_loss_exponent(self) -> float:
        """One hyperplane cannot overfit, and the log loss tilts it toward distant errors."""
        return 0.5 if self.n_classes == 2 else 0.0

    def _differentiate_loss(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        return scores - (2 * targets - 1), np.ones((len(scores), 1, 1))

    def estimate_cost(self, n_rows: int, n_features: int, n_queries: int) -> float:
        solve_cost = n_rows * n_features * (30 + min(n_rows, n_features) / 2)
        return 3e6 + solve_cost + n_queries * (n_features + 10 * self.n_classes)


class DifferentiableLogistic(_DifferentiableLinear):
    is_probabilistic = True

    def _differentiate_loss(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        p = expit(scores) if self.n_classes == 2 else softmax(scores, axis=1)
        curvatures = p[:, :, None] * (np.eye(p.shape[1]) - p[:, None])
        return p - targets, curvatures

    def estimate_cost(self, n_rows: int, n_features: int, n_queries: int) -> float:
        n_unknowns = (min(n_rows, n_features) + 1) * self.n_classes
        fit_cost = 4e6 + (n_rows + 100) * self.n_classes * (1000 + 10 * n_features)
        return fit_cost + n_unknowns**2 * (n_unknowns + 3 * n_rows) / 40 + n_queries * n_features

"""Rao's score test: the gain that a further parameter would bring, estimated without fitting it."""

import numpy as np

from kbl.learners.law.fitting import Fit

_MIN_SINGULAR_VALUE = 1e-7  # of the Jacobian with unit columns
_MIN_NOVELTY = 1e-11  # the share of an effect that must lie outside the span of the Jacobian
_MAX_EXPLAINED_SHARE = 1 - 1e-12


class ScoreTest:
    """The linearisation of a fit. An *effect* is the derivative of the scaled predictions by a new parameter."""

    def __init__(self, fit: Fit) -> None:
        jacobian = fit.compute_jacobian()
        jacobian = np.nan_to_num(jacobian / np.linalg.norm(jacobian, axis=1, keepdims=True), posinf=0, neginf=0)
        _, singular_values, basis = np.linalg.svd(jacobian, full_matrices=False)
        self.basis = basis[singular_values > _MIN_SINGULAR_VALUE]
        self.residuals = self.project(fit.residuals)
        self._error = fit.residuals @ fit.residuals

    def project(self, effects: np.ndarray) -> np.ndarray:
        """Return the part of each effect that no change of the present parameters reproduces."""
        return effects - effects @ self.basis.T @ self.basis

    def score_effects(
        self, sensitivity: np.ndarray, values: np.ndarray, squares: np.ndarray, is_unit: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gain in nats and the best coefficient of each effect `sensitivity * values[i]`.

        `squares` is `values ** 2`. With `is_unit`, a coefficient must be 1 or -1.
        """
        products = values @ (np.vstack([self.residuals, self.basis]) * sensitivity).T
        norms = squares @ sensitivity**2
        novel_norms = np.maximum(norms - np.einsum("ij,ij->i", products[:, 1:], products[:, 1:]), _MIN_NOVELTY * norms)
        coefficients = np.copysign(1, products[:, 0]) if is_unit else products[:, 0] / novel_norms
        explained_shares = coefficients * (2 * products[:, 0] - coefficients * novel_norms) / self._error
        gains = -len(sensitivity) / 2 * np.log1p(-np.minimum(explained_shares, _MAX_EXPLAINED_SHARE))
        return np.where(np.isfinite(gains), gains, -np.inf), coefficients

"""Sparse linear regression by forward selection (orthogonal least squares) and backward elimination."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_MIN_NOVELTY = 1e-12  # the share of a candidate that must lie outside the span of the selected ones
_EXACT_ERROR = 1e-22  # relative to the target's sum of squares


class LinearModel(NamedTuple):
    selected: list[int]
    coefficients: np.ndarray
    relative_error: float


def iter_selections(candidates: np.ndarray, target: np.ndarray, required: np.ndarray) -> Iterator[int]:
    """Yield the index of the row of `candidates` that most reduces the squared error, given the earlier ones.

    The rows of `required` are in the model from the start. The iteration ends when the fit is exact.
    """
    basis = np.linalg.qr(required.T).Q.T
    norms = np.einsum("ij,ij->i", candidates, candidates)
    novel_norms = norms - np.sum((candidates @ basis.T) ** 2, axis=1)
    residuals = target - basis @ target @ basis
    while len(candidates) and residuals @ residuals > _EXACT_ERROR * (target @ target):
        gains = np.where(novel_norms > _MIN_NOVELTY * norms, (candidates @ residuals) ** 2 / novel_norms, 0)
        best = int(np.nan_to_num(gains).argmax())
        if not gains[best] > 0:
            return
        yield best
        direction = candidates[best]
        for _ in range(2):  # the second pass of Gram–Schmidt removes the rounding errors of the first
            direction = direction - basis @ direction @ basis
        direction /= np.linalg.norm(direction)
        basis = np.vstack([basis, direction])
        residuals = residuals - (direction @ residuals) * direction
        novel_norms -= (candidates @ direction) ** 2


def iter_eliminations(candidates: np.ndarray, target: np.ndarray, selected: list[int]) -> Iterator[LinearModel]:
    """Yield the least-squares model on the rows `selected`, and then on one less at a time, the least significant."""
    selected = list(selected)
    while selected:
        inverse = np.linalg.pinv(candidates[selected].T, rtol=1e-14)
        coefficients = inverse @ target
        residuals = target - coefficients @ candidates[selected]
        yield LinearModel(list(selected), coefficients, float(np.linalg.norm(residuals) / np.linalg.norm(target)))
        del selected[(np.abs(coefficients) / np.linalg.norm(inverse, axis=1)).argmin()]

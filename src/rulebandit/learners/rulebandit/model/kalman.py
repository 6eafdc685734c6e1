"""One extended Kalman step, which every Gaussian belief in the model takes for each reward.

Weights w ~ N(m, S) give the score s = x'w. With the gain k = S x, the score's variance v = x'k,
and the link's gradient g and curvature h at the forecast:

    m <- m + k g / (1 + h v)
    S <- S - k k' h / (1 + h v)

This is one Newton step on the log posterior, with the Sherman-Morrison formula for its covariance
(Spiegelhalter and Lauritzen 1990; Fahrmeir 1992). Each caller finds k in its own way, since x is
sparse in a different way for each.
"""

from rulebandit.core.arrays import Array
from rulebandit.core.jit import kernel
from rulebandit.learners.rulebandit.model.link import Link, curvature, gradient


@kernel
def kalman_rates(link: Link, y: float, p: float, variance: float) -> tuple[float, float]:
    """The `step` g / (1 + h v), and the `shrinkage` h / (1 + h v)."""
    h = curvature(link, y, p)
    damping = 1.0 / (1.0 + h * variance)
    return gradient(link, y, p) * damping, h * damping


@kernel
def kalman_update(
    mean: Array, covariance: Array, gain: Array, step: float, shrinkage: float
) -> None:
    for i in range(gain.size):
        mean[i] += step * gain[i]
        row, factor = covariance[i], gain.dtype.type(gain[i] * shrinkage)
        for k in range(gain.size):
            row[k] -= factor * gain[k]

"""Trigonometry in turns (1 turn = 2 pi rad) as short float32 polynomials, which vectorise, unlike calls to libm."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from psyvox.utils.jit import inline
from psyvox.utils.typing import FloatArray

Float32 = np.float32

_POLYNOMIAL_DEGREE = 6  # _evaluate_polynomial is unrolled for this degree
_DENOMINATOR_FLOOR = 1e-30


def _fit_even_polynomial(even_function: Callable[[FloatArray], FloatArray], max_argument: float) -> tuple[Float32, ...]:
    """Return the Chebyshev interpolant of ``even_function`` up to ``max_argument``, as a polynomial in x squared.

    The coefficient of the highest power is first.
    """
    series = Chebyshev.interpolate(
        lambda x_squared: even_function(np.sqrt(x_squared)), _POLYNOMIAL_DEGREE, domain=[0, max_argument**2]
    )
    return tuple(series.convert(kind=Polynomial).coef[::-1].astype(Float32))


_COS_COEFFICIENTS = _fit_even_polynomial(lambda x: np.cos(2 * np.pi * x), max_argument=0.5)
_SIN_COEFFICIENTS = _fit_even_polynomial(lambda x: np.sin(2 * np.pi * x) / x, max_argument=0.5)
_ARCTAN_COEFFICIENTS = _fit_even_polynomial(lambda x: np.arctan(x) / (2 * np.pi * x), max_argument=1)


@inline
def _evaluate_polynomial(coefficients: tuple[Float32, ...], x: Float32) -> Float32:
    """Evaluate a polynomial of degree 6 at ``x`` by Horner's method."""
    y = coefficients[0] * x + coefficients[1]
    y = y * x + coefficients[2]
    y = y * x + coefficients[3]
    y = y * x + coefficients[4]
    y = y * x + coefficients[5]
    return y * x + coefficients[6]


@inline
def wrap_phase(phase_turns: Float32) -> Float32:
    """Wrap a phase to its principal value.

    Parameters
    ----------
    phase_turns : float32
        Phase in turns.

    Returns
    -------
    float32
        The equivalent phase from -0.5 to 0.5 turns.
    """
    return phase_turns - np.rint(phase_turns)


@inline
def compute_cos_sin(phase_turns: Float32) -> tuple[Float32, Float32]:
    """Compute the cosine and sine of a phase.

    Parameters
    ----------
    phase_turns : float32
        Phase in turns.

    Returns
    -------
    cosine, sine : float32
        Accurate to 1e-6.
    """
    x = wrap_phase(phase_turns)
    cosine = _evaluate_polynomial(_COS_COEFFICIENTS, x * x)
    sine = x * _evaluate_polynomial(_SIN_COEFFICIENTS, x * x)
    return cosine, sine


@inline
def compute_angle(real_part: Float32, imaginary_part: Float32) -> Float32:
    """Compute the argument of a complex number.

    Parameters
    ----------
    real_part, imaginary_part : float32
        The complex number.

    Returns
    -------
    float32
        The argument from -0.5 to 0.5 turns, accurate to 1e-6; 0 at the origin.
    """
    real_magnitude = np.abs(real_part)
    imaginary_magnitude = np.abs(imaginary_part)
    numerator = min(real_magnitude, imaginary_magnitude)
    denominator = max(real_magnitude, imaginary_magnitude, Float32(_DENOMINATOR_FLOOR))
    tangent = numerator / denominator
    angle_turns = tangent * _evaluate_polynomial(_ARCTAN_COEFFICIENTS, tangent * tangent)
    # Reflect the angle from the first octant into the octant of the input.
    angle_turns = Float32(0.25) - angle_turns if imaginary_magnitude > real_magnitude else angle_turns
    angle_turns = Float32(0.5) - angle_turns if real_part < 0 else angle_turns
    return -angle_turns if imaginary_part < 0 else angle_turns

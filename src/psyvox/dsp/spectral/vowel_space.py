"""The vowel space area of running speech (Scherer et al. 2015). See docs/methods/formants.md."""

import numpy as np
import scipy

from psyvox.utils.typing import FloatArray

MIN_VOWEL_SPACE_FRAMES = 1000

# F1 and F2 of /i/, /a/ and /u/ in American English, and the mean F3: first for men, then for women.
_CORNER_VOWELS_HZ = np.array([[(342, 2322), (768, 1333), (378, 997)], [(437, 2761), (936, 1551), (459, 1105)]])
_REFERENCE_F3_HZ = (2500, 2850)
_F2_BIN_COUNT = 4
_F1_BIN_COUNT = 3
_KMEANS_TOLERANCE_HZ = 0.1


def compute_vowel_space_ratio(formants_hz: FloatArray) -> float:
    """Compute the area of the triangle of the clusters nearest /i/, /a/ and /u/, relative to a reference triangle.

    The reference is interpolated between men's and women's by the median F3, so the speaker's sex is not needed.

    Parameters
    ----------
    formants_hz : ndarray, shape (frames, 3)
        F1-F3.

    Returns
    -------
    float
        The area ratio; 0 if one cluster is the nearest to two corner vowels.
    """
    female_weight = np.interp(np.median(formants_hz[:, 2]), _REFERENCE_F3_HZ, [0, 1])
    male_corners_hz, female_corners_hz = _CORNER_VOWELS_HZ
    corners_hz = male_corners_hz + female_weight * (female_corners_hz - male_corners_hz)
    centroids_hz = _compute_centroids(formants_hz[:, :2].astype(np.float64))
    nearest_indices = np.linalg.norm(centroids_hz - corners_hz[:, None], axis=2).argmin(axis=1)
    if len(set(nearest_indices)) < len(nearest_indices):
        return 0
    return _compute_triangle_area(centroids_hz[nearest_indices]) / _compute_triangle_area(corners_hz)


def _compute_centroids(points_hz: FloatArray) -> FloatArray:
    """Run k-means with 12 clusters, initialised deterministically from quantile bins of F2 and then of F1."""
    f2_bins = np.array_split(points_hz[points_hz[:, 1].argsort()], _F2_BIN_COUNT)
    cells = [cell for f2_bin in f2_bins for cell in np.array_split(f2_bin[f2_bin[:, 0].argsort()], _F1_BIN_COUNT)]
    initial_centroids_hz = np.array([cell.mean(axis=0) for cell in cells])
    return scipy.cluster.vq.kmeans(points_hz, initial_centroids_hz, thresh=_KMEANS_TOLERANCE_HZ)[0]


def _compute_triangle_area(vertices: FloatArray) -> float:
    return abs(float(np.linalg.det(vertices[1:] - vertices[0]))) / 2

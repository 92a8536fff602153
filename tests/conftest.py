import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from scipy.ndimage import gaussian_filter

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def colour(random):
    """A small texture with skewed, correlated channels, in 0..255."""
    field = gaussian_filter(random.gamma(2, size=(40, 46, 3)), (1, 0.7, 0.6))
    return np.round(255 * (field - field.min()) / np.ptp(field))


@pytest.fixture
def grey(colour):
    return colour[..., 0].copy()

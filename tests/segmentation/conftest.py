import numpy as np
import pytest


@pytest.fixture
def truth():
    """Three classes: a background, a stripe and a disc."""
    rows, columns = np.indices((61, 70))
    return np.where(np.hypot(rows - 30, columns - 45) < 16, 2, (columns < 18).astype(int))


@pytest.fixture
def image(truth, random):
    return np.round(70 + 50 * truth + random.normal(0, 16, truth.shape)).clip(0, 255)

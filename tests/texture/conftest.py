import pytest

from sklearn_mrf.texture.features import _wiener


@pytest.fixture
def few_changes(monkeypatch):
    """Learn filters from a few changed copies, where a test does not judge how well they work."""
    monkeypatch.setattr(_wiener, "_MAX_CHANGES_AN_IMAGE", 4)

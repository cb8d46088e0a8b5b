"""A fixture for the modules that import it. Growing a hundred trees is most of the time of a fit on a small table."""

import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

N_TREES = 15


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    """Let each forest grow only a few trees. The pinned outputs check the forests at their full size."""
    for forest in (ExtraTreesClassifier, RandomForestClassifier):

        def fit(self, X, y, sample_weight=None, usual_fit=forest.fit):
            return usual_fit(self.set_params(n_estimators=N_TREES), X, y, sample_weight)

        monkeypatch.setattr(forest, "fit", fit)

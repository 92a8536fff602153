"""Whatever the input, a call gives a valid result or a clear refusal."""

import traceback
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.pipeline import make_pipeline

from sklearn_mrf import (
    CAR2DFeatures,
    CAR3DFeatures,
    FeatureMap,
    GaussianPyramid,
    GMRFFeatures,
    HMRFSegmenter,
    KLTransform,
    TextureFeatures,
)
from sklearn_mrf.texture import CARModel, GMRFModel, select_neighborhood

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*did not converge")
one_of = st.sampled_from


@contextmanager
def result_or_refusal(may_refuse):
    """Let pass only errors that the package raises on purpose, and only where it may."""
    try:
        yield
    except (ValueError, TypeError) as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        on_purpose = "sklearn_mrf" in origin.filename and origin.line.startswith("raise")
        if not (on_purpose and may_refuse):
            raise


def is_scant(case, estimator=None):
    """Whether an image may have too few pixels for a model of texture."""
    _, missing = case
    if estimator is not None and "toroidal" in estimator.get_params().values() and missing.any():
        return True
    return min(missing.shape) < 24 or missing.mean() > 0.01


def is_plain(case, estimator=None):
    """Whether it may have no texture to model."""
    # Least squares can fit a ramp or a few spikes exactly.
    n_needed = 100 if getattr(estimator, "prior", None) == 0 else 2
    return is_scant(case, estimator) or len(np.unique(np.ma.compressed(case[0]))) < n_needed


@st.composite
def images(draw, ndim=2):
    """Return an image, and where its nodata is. Most are large enough to need a result."""
    sizes = one_of([1, 2, 7] if ndim == 3 else draw(one_of([[24, 33]] * 3 + [[1, 2, 5, 9, 24]])))
    shape = draw(st.tuples(*[sizes] * ndim))
    full = shape + draw(one_of([(), (1,), (3,)]))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    values = {
        "noise": random.normal(100, 30, full).clip(0, 255),
        "flat": np.full(full, 7.0),
        "binary": random.integers(2, size=full),
        "ramp": np.indices(full).sum(axis=0),
        "spike": np.where(random.random(full) < 0.02, 255, 0),
    }[draw(one_of(["noise", "noise", "flat", "binary", "ramp", "spike"]))]
    image = values.astype(draw(one_of(["f8", "f8", "f4", "u1", ">i2", "?"])))
    if image.dtype == float:
        image = image * draw(one_of([1, -1e-120, 1e120])) + draw(one_of([0, 1e8]))
    missing = random.random(shape) < draw(one_of([0, 0, 0, 0, 0.002, 0.02, 0.5, 1]))
    mask = np.broadcast_to(missing.reshape(shape + (1,) * (len(full) - ndim)), full)
    return np.ma.array(draw(one_of([np.asarray, np.asfortranarray]))(image), mask=mask), missing


shared = {"order": st.integers(1, 4), "boundary": one_of(["valid", "valid", "toroidal"])}
groups = one_of(["parameters", ["invariants", "residuals", "moments"]])
prior = one_of([0, 1.0, "auto"])
models = st.builds(GMRFFeatures, features=groups, **shared) | one_of(
    [CAR2DFeatures, CAR3DFeatures]
).flatmap(
    lambda kind: st.builds(
        kind, directions=st.integers(1, 4), prior=prior, features=groups, **shared
    )
)
descriptors = st.builds(
    TextureFeatures, one_of([None, "rotation", "illumination"]), one_of(["auto", 2]), one_of([1, 6])
)
chains = st.builds(
    make_pipeline,
    st.builds(KLTransform, per_image=st.booleans()),
    st.builds(GaussianPyramid, one_of([1, 2])),
    models,
)


@settings(max_examples=200)
@given(images(), models | descriptors | chains)
def test_tables(case, transformer):
    with result_or_refusal(is_scant(case, transformer)):
        table = transformer.fit_transform([case[0]])
        assert table.shape == (1, len(transformer.get_feature_names_out()))
        assert np.isfinite(table).all()


@settings(max_examples=150)
@given(images(), models, one_of([5, 8, 40]), one_of([3, 7]))
def test_maps(case, transformer, window, stride):
    with result_or_refusal(is_scant(case, transformer) or window < 40):
        [found] = FeatureMap(transformer, window, stride).fit_transform([case[0]])
        assert np.isnan(found[case[1][::stride, ::stride]]).all()
        assert not np.isinf(found).any()
        assert_array_equal(np.isnan(found).any(axis=-1), np.isnan(found).all(axis=-1))


@settings(max_examples=150)
@given(
    images(),
    st.builds(CARModel, prior=prior, joint=st.booleans(), **shared)
    | st.builds(GMRFModel, **shared),
)
def test_models(case, model):
    with result_or_refusal(is_plain(case, model)):
        assert np.isfinite(model.fit(case[0]).coef_).all()
        assert np.isfinite(model.residuals(case[0])).any()
        assert np.isfinite(model.sample((3, 4), 0)).all()
        if isinstance(model, CARModel):
            assert np.isfinite(clone(model).partial_fit(case[0]).coef_).all()
            assert np.isfinite(model.score_samples(case[0])).sum() == model.n_pixels_
            assert not model.prior or np.isfinite(model.log_evidence())


@given(images(), one_of(["car", "gmrf"]))
def test_selection(case, model):
    with result_or_refusal(is_plain(case)):
        assert 1 <= len(select_neighborhood([case[0]], model, radius=2, max_size=3)) <= 3


@settings(max_examples=150)
@given(
    st.integers(2, 3).flatmap(images),
    st.builds(
        HMRFSegmenter,
        emission=one_of(["auto", "gaussian", "histogram", "categorical", "texture"]),
        beta=one_of(["auto", "auto", 0, 1e6, "besag", "mfa", "pseudolikelihood", "ml"]),
        solver=one_of(["auto", "icm", "annealing", "gibbs", "mean_field"]),
        connectivity=st.integers(1, 2),
        block_size=one_of(["auto", 1, 3]),
        max_iter=st.just(4),
        random_state=st.just(0),
    ),
    one_of([1, 2, 2, 3, 3, "auto"]),
    st.booleans(),
)
def test_segmentations(case, model, n_classes, has_labels):
    image, missing = case
    y = np.random.default_rng(0).integers(-1, 3, missing.shape) if has_labels else None
    model.set_params(n_classes=None if has_labels else n_classes, ndim=missing.ndim)
    is_texture_in_3d = model.emission == "texture" and missing.ndim == 3
    # With labels it takes two classes among the valid pixels.
    is_short = has_labels and len(np.unique(y[~missing & (y >= 0)])) < 2
    with result_or_refusal(missing.all() or is_short or is_texture_in_3d):
        result = model.fit(image, y).segment(image)
        for labels in (result.labels, model.labels_):
            assert_array_equal(labels < 0, missing)
            assert np.isin(labels[~missing], model.classes_).all()
        assert_allclose(result.proba.sum(axis=-1), np.where(missing, np.nan, 1), atol=1e-9)
        assert np.isfinite([result.beta, result.energy, result.agreement]).all()
        assert_array_equal(model.predict(image * np.nan), -1)

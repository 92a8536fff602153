import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.data import brick, gravel
from skimage.segmentation import slic
from sklearn import clone
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_mrf import CAR3DFeatures, GaussianPyramid, GMRFFeatures, TextureFeatures
from sklearn_mrf.texture import region_features


@pytest.fixture
def regions():
    regions = np.zeros((40, 46), int)
    regions[:20, :25] = 10**9
    regions[22:, 5:] = 3
    regions[0, 30:] = 7
    regions[5:15, 30:] = -1
    return regions


@pytest.mark.parametrize(
    "transformer",
    [TextureFeatures(), CAR3DFeatures(1), make_pipeline(GaussianPyramid(2), GMRFFeatures(1))],
)
def test_a_row_for_each_label_in_rising_order(colour, regions, transformer):
    table = region_features(colour, regions, transformer)
    assert not hasattr(transformer, "n_channels_in_")
    crops = [colour[22:, 5:], colour[:20, :25]]
    assert_allclose(table[[0, 2]], clone(transformer).fit_transform(crops), atol=1e-6)
    assert np.isnan(table[1]).all()


def test_nothing_outside_a_region_matters(colour):
    disc = np.hypot(*np.ogrid[-20:20, -23:23]) < 18
    other = np.where(disc[..., None], colour, 255 - colour)
    tables = [region_features(image, disc, TextureFeatures()) for image in (colour, other)]
    assert np.isfinite(tables).all()
    assert_allclose(*tables)


def test_a_fitted_transformer_is_used_as_it_is(grey, regions):
    model = TextureFeatures(n_levels=2).fit([grey])
    table = region_features(grey, regions, model, background=None)
    assert len(table) == 4
    assert_allclose(table[3], model.transform([grey[:20, :25]])[0])


@pytest.mark.usefixtures("few_changes")
def test_no_region_or_only_tiny_ones(grey):
    tiny = np.zeros(grey.shape, int)
    assert region_features(grey, tiny, GMRFFeatures(1)).shape == (0, 3)
    tiny[3, 3] = 1
    assert np.isnan(region_features(grey, tiny, TextureFeatures("camera"))).all()


def test_superpixels_sort_by_texture():
    image = np.hstack([brick()[:200, :120], gravel()[:200, :120]])
    regions = slic(image, 30, compactness=1, channel_axis=None)
    table = StandardScaler().fit_transform(region_features(image, regions, TextureFeatures()))
    found = KMeans(2, n_init=3, random_state=0).fit_predict(table)[regions - 1]
    agreement = np.mean(found == (np.arange(240) >= 120))
    assert max(agreement, 1 - agreement) > 0.9


def test_refusals(grey, regions):
    with pytest.raises(ValueError, match=r"\(39, 46\).*\(40, 46\)"):
        region_features(grey, regions[1:], GMRFFeatures())
    with pytest.raises(ValueError, match="whole numbers"):
        region_features(grey, regions / 2, GMRFFeatures())
    with pytest.raises(TypeError, match="feature transformer"):
        region_features(grey, regions, "gmrf")

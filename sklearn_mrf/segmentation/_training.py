"""Fitting an emission to a collection, from a sample whose size has a bound."""

from collections.abc import Callable

import numpy as np

from .._compile import Array
from ..images._image import Image
from ..images._tiles import choose_tiles, join_tiles, spread
from ._clustering import Search
from ._emission import Emission, Load
from ._sites import block_labels, vectors_of

# Without labels a sixteenth of the sites is sampled, within these bounds, from this many images.
_SAMPLE = 2**15, 2**20
_MAX_IMAGES = 256
_FEWEST_TILES = 64


def fit_to_labels(
    emission: Emission,
    load: Load,
    n_images: int,
    n_classes: int,
    block: int,
    random: np.random.Generator,
) -> Array:
    """Fit to an even sample of each class's sites, and return how many each had."""
    limit = emission._sites_per_class
    kept: dict[int, tuple[Array, Array]] = {}  # the sites with the lowest random keys so far
    for index in range(n_images):
        image, labels = load(index)
        if not (labels >= 0).any():
            continue
        sites = emission._sites(image, block)
        labels = block_labels(labels, block)
        labels = labels if sites.valid is None else np.where(sites.valid, labels, -1)
        for k in np.flatnonzero(np.bincount(labels[labels >= 0])).tolist():
            members = np.flatnonzero(labels == k)
            keys, members = _lowest(random.random(len(members)), members, limit)
            X = sites.planes.reshape(sites.n_channels, -1).T[members]
            old_keys, old = kept.get(k, (keys[:0], X[:0]))
            kept[k] = _lowest(np.r_[old_keys, keys], np.r_[old, X], limit)
    if not kept:
        raise ValueError("Every labelled pixel is nodata, so there is nothing to learn from.")
    y = np.concatenate([np.full(len(keys), k) for k, (keys, _) in kept.items()])
    emission._fit_sites(np.concatenate([X for _, X in kept.values()]), y == np.c_[:n_classes])
    emission._review(load, n_images, block, random)
    return np.bincount(y, minlength=n_classes)


def _lowest(keys: Array, values: Array, n: int) -> tuple[Array, Array]:
    chosen = np.sort(np.argpartition(keys, n)[:n]) if len(keys) > n else slice(None)
    return keys[chosen], values[chosen]


def fit_without_labels(
    emission: Emission,
    load: Callable[[int], Image],
    n_images: int,
    n_classes: int,
    block: int,
    search: Search,
) -> Array:
    """Fit classes in the order of their brightness, and return how many sites each had."""
    chosen = spread(n_images, _MAX_IMAGES)
    tiles = []
    for index in chosen:
        sites = emission._training_sites(emission._sites(load(index), block))
        tiles += sample_tiles(sites, len(chosen), emission._tile_side(len(sites.shape)))
    if not tiles:
        raise ValueError("Every pixel is nodata, so there is nothing to learn from.")
    sites = sites.with_planes(join_tiles(tiles, np.nan))
    weights, X = emission._cluster(sites, n_classes, search), vectors_of(sites)
    sizes = weights.sum(axis=1)
    brightness = np.where(sizes > 0, weights @ emission._brightness(X) / sizes.clip(1e-30), np.inf)
    order = np.argsort(brightness, kind="stable")
    few = spread(len(X), n_classes * emission._sites_per_class)
    emission._fit_sites(X[few], weights[order][:, few])
    return sizes[order]


def sample_tiles(sites: Image, n_images: int, side: int) -> list[Array]:
    """Return the planes of some tiles, or all of an image that has few sites."""
    wanted = max(sites.n_valid * n_images // 16, _FEWEST_TILES * side ** len(sites.shape))
    n_sites = int(np.clip(wanted, *_SAMPLE)) // n_images
    if not sites.n_valid or (n_images == 1 and sites.n_valid <= n_sites):
        return [sites.planes] if sites.n_valid else []
    cues = sites.planes[spread(sites.n_channels, 4)] if sites.n_channels > 4 else sites.planes
    tiles = choose_tiles(cues, sites.mask(), side, n_sites)
    return [sites.planes[:, *tile].copy() for tile in tiles]

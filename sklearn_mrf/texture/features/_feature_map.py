"""Texture features around every pixel."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from ..._compile import Array
from ..._parallel import is_lazy, map_parts
from ..._parameters import MAX_MAP_VALUES, check_choice, check_flag, check_integer
from ...images import Image, boxes, channels_first, check_collection, map_with_halo, middle, spread
from .._base import CollectionTransformer, ImageOutputMixin, Images, as_names
from .._input import Crop, check_texture
from ..models import Model, TooSmallError
from ._crops import as_crop, check_transformer, describe_crop
from ._sliding import sliding_parameters
from ._transformers import ModelFeatures

_TRAINING_WINDOWS = 64


class FeatureMap(ImageOutputMixin, CollectionTransformer):
    """Compute a transformer's features in a sliding window.

    The value at pixel ``(i, j)`` is that of the crop of `window` rows from ``i - window // 2``,
    and likewise in columns. It is NaN where the pixel is nodata, or the crop is too small for the
    model.

    The parameters of `CAR3DFeatures`, `CAR2DFeatures` and `GMRFFeatures` with
    ``boundary="valid"`` come from running sums, at a cost that does not grow with the window.
    Anything else is called on each crop, so choose a `stride` for it.

    Parameters
    ----------
    transformer : transformer
        A feature transformer of this package, or a `Pipeline` with one.
    window : int, default=32
        The side of the window.
    stride : int, default=1
        The step between the centres of windows.
    border : {"clip", "nan", "nearest"}, default="clip"
        What a window that reaches beyond the image gives: the features of its part inside, which
        are noisier than the others; NaN; or those of the nearest whole window.
    full_size : bool, default=False
        Return maps of the image's size at any `stride`, in which a pixel has the features of the
        nearest window. They then match the label maps of `HMRFSegmenter`.
    channel_axis : int or "auto", default="auto"
        The axis of an image that holds its channels. "auto" is the last, if the shape is clear.
    n_jobs : int, default=None
        The number of threads, which take several images at once, or the parts of a single one.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    transformer_ : transformer
        A clone of `transformer`, fitted to some windows of each training image.
    n_features_out_ : int
        The number of channels of a map.
    units_ : dict
        How the training images were stored. `transform` refuses those on another scale.
    n_channels_in_ : int
        The number of channels seen in `fit`.

    See Also
    --------
    sklearn_mrf.texture.region_features : Features of each labelled object or superpixel.
    TextureEmission : Segments by texture with no map of features, and finds finer borders.

    Examples
    --------
    >>> from skimage.data import brick
    >>> from sklearn_mrf import CAR2DFeatures, FeatureMap
    >>> [features] = FeatureMap(CAR2DFeatures(), window=16, stride=4).fit_transform([brick()])
    >>> features.shape
    (128, 128, 7)
    """

    def __init__(
        self,
        transformer: BaseEstimator,
        window: int = 32,
        stride: int = 1,
        *,
        border: str = "clip",
        full_size: bool = False,
        channel_axis: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.transformer = transformer
        self.window = window
        self.stride = stride
        self.border = border
        self.full_size = full_size
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Images, y: object = None) -> Self:
        """Fit the transformer to windows of the images.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), sequence of images or paths, or Dask array
            The images. NaN is nodata. A Dask array is one image.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        self._check_parameters()
        check_transformer(self.transformer)
        items = [X] if is_lazy(X) else check_collection(X)
        items = [self._glimpse(item, 8 * self.window) for item in items]
        self._survey(items)
        n_each = -(-_TRAINING_WINDOWS // len(items))

        def sample(item: object, name: str) -> list[Crop]:
            return _sample_windows(self._check(item, name), self.window, n_each)

        crops = [crop for found in self._map(sample, items) for crop in found]
        try:
            transformer = clone(self.transformer).fit(crops, None)
            row = transformer.transform(crops[:1])
        except TooSmallError as error:
            advice = f"window={self.window} is too small. {error} Or raise window."
            raise TooSmallError(advice) from None
        if isinstance(row, list):
            raise TypeError(f"transformer must return a table, but {transformer} returns images.")
        self.transformer_ = transformer
        self.n_features_out_ = row.shape[1]
        return self

    def transform(self, X: Images) -> Any:
        """Compute a map of features for each image.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), sequence of images or paths, or Dask array
            The images. NaN is nodata. A Dask array is one image, and its map is lazy.

        Returns
        -------
        maps : list of arrays of shape (ceil(H / stride), ceil(W / stride), n_features)
            One for each image; with `full_size` of shape (H, W, n_features). For a bare Dask
            array, its map alone.
        """
        self._check_fitted()
        self._check_parameters()
        if is_lazy(X):
            return self._map_lazily(X, "The image")
        return self._collect(self._map(self._map_item, X), X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return the names of the maps' channels, which are the transformer's features.

        Parameters
        ----------
        input_features : sequence of str, default=None
            The names of the input channels.

        Returns
        -------
        names : ndarray of str
            One for each feature.
        """
        self._check_fitted()
        return as_names(self.transformer_.get_feature_names_out(input_features))

    def _check_parameters(self) -> None:
        check_integer("window", self.window, 2)
        check_integer("stride", self.stride)
        check_choice("border", self.border, ["clip", "nan", "nearest"])
        check_flag("full_size", self.full_size)

    def _depends_on_units(self) -> bool:
        inner = self.transformer
        return not isinstance(inner, CollectionTransformer) or inner._depends_on_units()

    def _lazy_planes(self, item: Any, name: str) -> Any:
        """Return a Dask image as (rows, columns, channels)."""
        axis = "last" if self.channel_axis == "auto" else self.channel_axis
        return channels_first(item, name, 2, axis).transpose(1, 2, 0)

    def _glimpse(self, item: Any, side: int) -> object:
        """Return the middle of a Dask image, and any other image as it is."""
        if not is_lazy(item):
            return item
        if isinstance(self.channel_axis, str):
            return middle(item, side, ndim=2)
        part = middle(self._lazy_planes(item, "The image"), side, ndim=2)
        return np.moveaxis(part, -1, self.channel_axis)

    def _map_item(self, item: object, name: str) -> Any:
        if is_lazy(item):
            return self._map_lazily(item, name)
        return self._map_image(self._check(item, name))

    def _map_lazily(self, item: Any, name: str) -> Any:
        self._check(self._glimpse(item, 2 * self.window), name)
        # "nearest" and `full_size` copy from windows that lie further on.
        halo = self.window // 2 + self.stride * self.full_size
        if self.border == "nearest":
            halo = self.window + self.stride
        return map_with_halo(
            partial(deepcopy(self)._map_chunk, name=name),  # later changes must not reach the graph
            self._lazy_planes(item, name),
            2,
            halo,
            float,
            n_outputs=self.n_features_out_,
            align=self.stride,
            shrink=1 if self.full_size else self.stride,
        )

    def _map_chunk(self, chunk: Array, name: str) -> Array:
        return self._map_image(check_texture(chunk, name, channel_axis=-1))

    def _map_image(self, image: Image) -> Array:
        step = 1 if self.full_size else self.stride
        rows, columns = (np.arange(0, size, step) for size in image.shape)
        if len(rows) * len(columns) * self.n_features_out_ > MAX_MAP_VALUES:
            raise ValueError(
                f"The map of {image.name} would hold {len(rows)} x {len(columns)} x "
                f"{self.n_features_out_} values, over the limit of {MAX_MAP_VALUES}. "
                "Raise stride without full_size, or pass a Dask array."
            )
        row_sources = self._sources(rows, image.shape[0])
        column_sources = self._sources(columns, image.shape[1])
        is_used = image.mask()[::step, ::step] & np.outer(row_sources >= 0, column_sources >= 0)

        grid = np.empty((self.n_features_out_, *(-(-n // self.stride) for n in image.shape)))
        model = _sliding_model(self.transformer_)
        if model is not None and image.n_valid:
            sliding_parameters(image, model, self.window, self.stride, grid)
        else:
            is_needed = np.zeros(grid.shape[1:], bool)
            at_rows, at_columns = np.nonzero(is_used)
            is_needed[row_sources[at_rows], column_sources[at_columns]] = True
            self._crop_by_crop(image, is_needed, grid)
        if self.full_size or self.border == "nearest":
            grid = grid.take(row_sources, axis=1).take(column_sources, axis=2)
        grid[:, ~is_used] = np.nan
        return np.moveaxis(grid, 0, -1)

    def _sources(self, positions: Array, size: int) -> Array:
        """Return the index of the window that serves each position on an axis, or -1 for none."""
        centres = np.arange(0, size, self.stride)
        nearest = np.minimum((positions + self.stride // 2) // self.stride, len(centres) - 1)
        starts = centres - self.window // 2
        is_whole = (starts >= 0) & (starts + self.window <= size)
        if self.border == "clip":
            return nearest
        if self.border == "nan":
            return np.where(is_whole[nearest], nearest, -1)
        whole = np.flatnonzero(is_whole)
        if not len(whole):
            raise TooSmallError(
                f"No whole window of {self.window} at stride {self.stride} fits a side of {size} "
                "pixels. Lower window or stride, or use border='clip'."
            )
        return nearest.clip(whole[0], whole[-1])

    def _crop_by_crop(self, image: Image, is_needed: Array, out: Array) -> None:
        out[:] = np.nan

        def fill_row(i: int) -> None:
            top = i * self.stride - self.window // 2
            for j in np.flatnonzero(is_needed[i]).tolist():
                left = j * self.stride - self.window // 2
                box = np.s_[:, max(top, 0) : top + self.window, max(left, 0) : left + self.window]
                out[:, i, j] = describe_crop(self.transformer_, as_crop(image, image.planes[box]))

        map_parts(fill_row, range(len(is_needed)))


def _sample_windows(image: Image, window: int, n: int) -> list[Crop]:
    """Return up to `n` windows without nodata, or else one that is filled with valid pixels."""
    corners = np.argwhere(np.ones(np.array(image.shape) // window, bool)) * window
    tiles = (image.planes[:, *box] for box in boxes(corners[spread(len(corners), n)], window))
    whole = [tile for tile in tiles if not np.isnan(tile[0]).any()]
    if not whole:
        pixels = image.pixels(at_most=window**2).T
        whole = [np.resize(pixels, (window, window, image.n_channels)).T]
    return [as_crop(image, planes) for planes in whole]


def _sliding_model(transformer: BaseEstimator) -> Model | None:
    """Return the transformer's model, if running sums can give its features."""
    if not isinstance(transformer, ModelFeatures):
        return None
    model, groups = transformer._settings()
    return model if groups == ("parameters",) and not model.toroidal else None

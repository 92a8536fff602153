"""The segmenter: it checks, calls and stores."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._compile import Array
from .._parallel import is_lazy, map_images
from .._parameters import MAX_CLASSES, check_integer, draw_seed, is_auto
from ..images._image import Image
from ..images._tiles import spread
from ..images._validation import as_list, check_image, holds_several
from ..metrics import pixel_accuracy
from ._choice import make_emission
from ._clustering import Search
from ._inference import Inference, Segmentation
from ._labelling import Labeller
from ._lazy import segment_lazily
from ._targets import Targets, label_values
from ._training import fit_to_labels, fit_without_labels

_MAX_BLOCK = 64
_INTEGERS = -(2**62), 2**62
_PREPARING_IMAGES = 16


class HMRFSegmenter(BaseEstimator):
    """Segment images with a hidden Markov random field.

    Each class has an emission model, and a Potts prior favours equal labels among neighbours.
    Its strength, beta, is estimated anew from every image.

    An array or a path is one image, and a list is several; results have the same form. NaN is
    nodata. A fitted segmenter also takes a Dask array, and returns a lazy one.

    Parameters
    ----------
    n_classes : int, default=None
        The number of classes to find. It is needed only without labels.
    emission : {"gaussian", "categorical", "texture"} or estimator, default="gaussian"
        The model of each class: a `GaussianEmission`, `CategoricalEmission` or
        `TextureEmission`, or any scikit-learn classifier or density estimator. Pass an instance
        to search its parameters.
    beta : float or {"auto", "pseudolikelihood", "ml", "besag", "mfa"}, default="auto"
        The smoothing strength, or how to estimate it. See `segment`.
    solver : {"auto", "graph_cut", "icm", "annealing", "gibbs", "mean_field"}, default="auto"
        See `segment`.
    connectivity : int, default=1
        The most axes along which neighbours differ, from 1 to `ndim`.
    block_size : int or "auto", default="auto"
        Sites are blocks of this many pixels a side. "auto" is 8 for texture, and otherwise 1.
    ndim : {2, 3}, default=2
        The number of spatial axes.
    spacing : sequence of float, default=None
        The size of a pixel along each axis.
    channel_axis : int, None or "auto", default="auto"
        "auto" accepts a last axis of up to 4 channels.
    unlabeled : int, default=-1
        The value of unknown pixels in label maps, and of nodata in the results.
    max_iter : int, default=100
        The most iterations of a solver or an estimate.
    tol : float, default=1e-3
        Iterations end once no more than this share of the labels or probabilities changes.
    n_init : int or "auto", default="auto"
        The number of starts without labels. "auto" is 1 for texture, and otherwise 2.
    n_jobs : int, default=None
        The number of images to segment at once.
    random_state : int, RandomState or None, default=None
        `fit` draws one seed from it, which every image reuses.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted. Without labels they count up with mean intensity.
    emission_ : estimator
        The fitted emission. It holds a scikit-learn classifier as `estimator_`.
    labels_ : ndarray or list of ndarray
        The labels of the training images. Labelled pixels keep theirs.
    beta_, n_iter_, converged_ : scalar, or ndarray with one for each image
        As in `Segmentation`, for the training images. An image of one class needs no
        segmenting, and has 0, 0 and True.

    Examples
    --------
    >>> from skimage.data import coins
    >>> from sklearn_mrf import HMRFSegmenter
    >>> labels = HMRFSegmenter(n_classes=2, random_state=0).fit_predict(coins())
    >>> labels.shape, int(labels[0, -1]), int(labels[50, 335])  # the table and a coin
    ((303, 384), 0, 1)
    """

    def __init__(
        self,
        n_classes: int | None = None,
        *,
        emission: Any = "gaussian",
        beta: float | str = "auto",
        solver: str = "auto",
        connectivity: int = 1,
        block_size: int | str = "auto",
        ndim: int = 2,
        spacing: Any = None,
        channel_axis: int | str | None = "auto",
        unlabeled: int = -1,
        max_iter: int = 100,
        tol: float = 1e-3,
        n_init: int | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_classes = n_classes
        self.emission = emission
        self.beta = beta
        self.solver = solver
        self.connectivity = connectivity
        self.block_size = block_size
        self.ndim = ndim
        self.spacing = spacing
        self.channel_axis = channel_axis
        self.unlabeled = unlabeled
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the classes, and segment the training images.

        Parameters
        ----------
        X : array, path, or list of them
            One image, or several.
        y : array, path, or list, default=None
            For each image a label map, in which a few scribbles among `unlabeled` will do, or
            the one class that it shows. Without it, `n_classes` classes are found.

        Returns
        -------
        self : object
            The fitted segmenter.
        """
        inference = Inference.check(vars(self), draw_seed(self.random_state))
        check_integer("unlabeled", self.unlabeled, *_INTEGERS)
        n_init = self.n_init if is_auto(self.n_init) else check_integer("n_init", self.n_init)
        emission = make_emission(self.emission, inference.effort.seed)
        wanted = emission._block_size if is_auto(self.block_size) else self.block_size
        block = check_integer("block_size", wanted, 1, _MAX_BLOCK)
        is_list = holds_several(X)
        items = as_list(X) if is_list else [X]
        if any(map(is_lazy, items)):
            raise TypeError(
                "fit needs its images in memory. Fit on a part of the Dask array, such as "
                "X[:2000, :2000].compute(), and pass the whole to predict."
            )
        targets = Targets.check(y, len(items) if is_list else None, self.ndim, self.unlabeled)
        classes = targets.classes()
        has_labels = len(classes) > 0
        classes = self._check_classes(classes)

        first = check_image(items[0], "image 0", ndim=self.ndim, channel_axis=self.channel_axis)
        values = label_values(classes, self.unlabeled)
        labeller = Labeller(emission, inference, block, values, self.channel_axis, first.n_channels)
        held = {0: first}
        del first

        def load(index: int) -> Image:
            return held.get(index) or labeller.read(items[index], f"image {index}")

        def load_labelled(index: int) -> tuple[Image, Array]:
            image = load(index)
            labels = targets.indices(index, classes, image.shape)
            labels = labels if image.valid is None else np.where(image.valid, labels, -1)
            return image.cropped(), labels[image.box()]

        emission._prepare(map(load, spread(len(items), _PREPARING_IMAGES)), block)
        random, plan = inference.effort.random(), (len(items), len(classes), block)
        if has_labels:
            sizes = fit_to_labels(emission, load_labelled, *plan, random)
        else:
            search = Search(inference, n_init, random)
            sizes = fit_without_labels(emission, lambda i: load(i).cropped(), *plan, search)
        _warn_of_small_classes(classes, sizes, has_labels)
        held.clear()

        label = partial(_label_training_image, labeller, targets, classes if has_labels else None)
        results = list(map_images(label, list(enumerate(items)), self.n_jobs, self.verbose))
        self.classes_, self.emission_, self.has_labels_ = classes, emission, has_labels
        self.block_size_, self.n_channels_in_ = block, labeller.n_channels
        self.seed_ = inference.effort.seed
        self.labels_ = [result.labels for result in results] if is_list else results[0].labels
        self.beta_, self.n_iter_, self.converged_ = (
            np.array([getattr(r, name) for r in results]) if is_list else getattr(results[0], name)
            for name in ("beta", "n_iter", "converged")
        )
        inference.warn_unless(bool(np.all(self.converged_)))
        return self

    def _check_classes(self, found: Array) -> Array:
        if self.n_classes is None and not len(found):
            raise ValueError("No pixel is labelled, so n_classes is needed. Set it, or pass y.")
        wanted = len(found) if self.n_classes is None else self.n_classes
        check_integer("n_classes", wanted, 1, MAX_CLASSES)
        if not len(found):
            return np.setdiff1d(np.arange(wanted + 1), [self.unlabeled])[:wanted]
        if wanted != len(found):
            raise ValueError(
                f"n_classes={wanted}, but y holds {len(found)} classes: {found}. Leave n_classes "
                f"unset, or check that unlabeled={self.unlabeled} marks the unknown pixels."
            )
        return found

    def fit_predict(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the labels of the training images.

        Parameters
        ----------
        X, y
            As for `fit`.

        Returns
        -------
        labels : ndarray or list of ndarray
            This is `labels_`.
        """
        return self.fit(X, y).labels_

    def _each(self, X: Any, return_proba: bool, part: str | None) -> Any:
        """Segment one image or several, and return a part of each result or the whole."""
        check_is_fitted(self, "emission_")
        inference = Inference.check(vars(self), self.seed_)
        values = label_values(self.classes_, check_integer("unlabeled", self.unlabeled, *_INTEGERS))
        if self.unlabeled in values[:-1]:
            raise ValueError(f"unlabeled={self.unlabeled} is one of the fitted classes. Fit again.")
        labeller = Labeller(
            self.emission_,
            inference,
            self.block_size_,
            values,
            self.channel_axis,
            self.n_channels_in_,
        )

        def run(item: Any, name: str) -> Segmentation:
            if is_lazy(item):
                return segment_lazily(labeller, item, name, return_proba, return_beta=not part)
            return labeller.segment(item, name, return_proba)

        is_list = holds_several(X)
        results = list(map_images(run, as_list(X) if is_list else [X], self.n_jobs, self.verbose))
        inference.warn_unless(all(result.converged for result in results))
        parts = [getattr(result, part) if part else result for result in results]
        return parts if is_list else parts[0]

    def predict(self, X: Any) -> Any:
        """Label images.

        Parameters
        ----------
        X : array, path, Dask array, or list of them
            One image, or several.

        Returns
        -------
        labels : array or list of arrays
            Values of `classes_`, or indices into it if it holds names. Nodata is `unlabeled`.
        """
        return self._each(X, False, "labels")

    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each class at each pixel, by mean field.

        Parameters
        ----------
        X : array, path, Dask array, or list of them
            One image, or several.

        Returns
        -------
        proba : array or list of arrays
            With a last axis in the order of `classes_`. Nodata is NaN.
        """
        return self._each(X, True, "proba")

    def segment(self, X: Any, *, return_proba: bool = True) -> Any:
        """Label images, and return the whole result.

        Parameters
        ----------
        X : array, path, Dask array, or list of them
            One image, or several.
        return_proba : bool, default=True
            Also compute probabilities.

        Returns
        -------
        result : Segmentation or list of Segmentation
            The energy and agreement are those of the sites, and NaN for a Dask array.
        """
        return self._each(X, return_proba, None)

    def score(self, X: Any, y: Any) -> float:
        """Return the accuracy over labelled valid pixels.

        If `fit` had no labels, the classes are first matched as well as possible.

        Parameters
        ----------
        X, y
            As for `fit`.

        Returns
        -------
        score : float
            From 0 to 1.
        """
        is_list, predicted = holds_several(X), self.predict(X)
        predicted = [np.asarray(labels) for labels in (predicted if is_list else [predicted])]
        targets = Targets.check(y, len(predicted) if is_list else None, self.ndim, self.unlabeled)
        classes = targets.classes()
        values = label_values(classes, self.unlabeled)
        if classes.dtype.kind == "U" and self.has_labels_:
            index = {name: k for k, name in enumerate(self.classes_)}
            values[:-1] = [index.get(name, len(index)) for name in classes]
        truth = [values[targets.indices(i, classes, p.shape)] for i, p in enumerate(predicted)]
        return pixel_accuracy(
            truth, predicted, match=not self.has_labels_, unlabeled=self.unlabeled
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags


def _label_training_image(
    labeller: Labeller, targets: Targets, classes: Array | None, entry: tuple[int, Any], name: str
) -> Segmentation:
    index, item = entry
    if classes is None:
        return labeller.segment(item, name)
    known = partial(targets.indices, index, classes)
    if not targets.read(index).ndim and known(()) >= 0:
        image = labeller.read(item, name)
        labels = np.where(image.mask(), known(image.shape), -1)
        return Segmentation(labeller.values[labels], None, 0.0, 1.0, np.nan, 0, True)
    return labeller.segment(item, name, known=known)


def _warn_of_small_classes(classes: Array, sizes: Array, has_labels: bool) -> None:
    if (sizes < 1.5).any():
        advice = (
            "Label more valid pixels of them, or lower block_size."
            if has_labels
            else "The image may be constant, or have fewer distinct values or regions than "
            "classes. Lower n_classes."
        )
        small = classes[sizes < 1.5].tolist()
        warnings.warn(f"The classes {small} are empty or have one member. {advice}", stacklevel=3)

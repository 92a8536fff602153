"""The segmenter: it checks, calls and stores."""

from collections.abc import Sequence
from functools import partial
from typing import Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._compile import Array
from .._parallel import is_lazy, map_images, threads_for_parts
from .._parameters import check_flag, check_integer, check_number, draw_seed, is_auto
from ..field import Geometry
from ..images import Image, as_list, holds_several, unlabeled_value
from ..metrics import pixel_accuracy
from ..priors import Prior, check_connectivity
from ._batch import Batch, label_training_image, one_for_each, segment_item
from ._fitting import count_classes, train, warn_of_small_classes
from ._result import Segmentation
from ._settings import Settings
from .labelling import Intensities, Model, Pairs, Reader, log_likelihood
from .supervised import choose_seeded
from .training import Options, Targets, Trained, Training, label_values

# An array, a path or a Dask array, or a list of them.
Images = ArrayLike | str | Sequence[object]
Result = TypeVar("Result")

_KEPT_VALUES = 2**19  # of an image that stays in memory beside the solver


class HMRFSegmenter(BaseEstimator):
    """Segment images with a hidden Markov random field.

    Each class has an emission model, and a Potts prior favours equal labels among neighbours.
    Its strength, beta, is learned from labels, or else estimated anew from every image.

    An array or a path is one image, and a list is several; results have the same form. NaN is
    nodata. A fitted segmenter also takes a Dask array, and returns a lazy one. `beta`, `solver`
    and the settings of the axes may be changed after `fit`; the others need a new fit.

    Parameters
    ----------
    n_classes : int or "auto", default=None
        The number of classes to find. It is needed only without labels or an atlas. "auto" finds
        as many as are distinct, which may be 1.
    emission : {"auto", "gaussian", "histogram", "categorical", "texture", "context"} or \
            estimator, default="auto"
        The model of each class: a `GaussianEmission`, `HistogramEmission`, `CategoricalEmission`,
        `TextureEmission` or `ContextEmission`, or any scikit-learn classifier or density
        estimator. Pass an instance to search its parameters. With a textbook `beta`, "auto" is
        Gaussian. Without labels it is too, unless the noise calls for histograms. Otherwise labels
        that are held back choose among Gaussian, texture and context.
    class_prior : {"auto", "uniform"} or array of shape (n_classes,), default="auto"
        The classes' shares. "auto" learns them, and lets them count for less the larger the
        regions are. Shares that are given count in full at every site.
    shading : bool or "auto", default="auto"
        Divide each image by a smooth gain, estimated with the classes. "auto" does so where that
        explains an image clearly better, unless `beta` is 0 or a textbook estimate.
    beta : float or {"auto", "pseudolikelihood", "ml", "besag", "mfa"}, default="auto"
        The smoothing strength, or how to estimate it. See `segment`.
    solver : {"auto", "graph_cut", "trws", "icm", "annealing", "gibbs", "mean_field"}, \
            default="auto"
        See `segment`.
    contrast : float or "auto", default="auto"
        How much an edge in the image weakens the pair across it, from 0 for not at all. "auto" is
        1 where classes are seeded or held-back labels show that it helps, and otherwise 0.
    seeded : bool or "auto", default="auto"
        Let classes spread from their scribbles, as for one object in a photograph, so that things
        which only look alike stay out. "auto" does so if the scribbles of one image set a single
        object off from a background. See :doc:`/scribbles`.
    connectivity : int or "auto", default="auto"
        The most axes along which neighbours differ, from 1 to `ndim`. "auto" is 1, or in 2D 2 if
        classes are seeded or a `contrast` is given.
    block_size : int or "auto", default="auto"
        Sites are blocks of this many pixels a side. "auto" is 8 for texture, and otherwise 1.
    ndim : {2, 3}, default=2
        The number of spatial axes.
    spacing : sequence of float, default=None
        The size of a pixel along each axis. By default it is that in the image's file, if any.
    channel_axis : int, None or "auto", default="auto"
        "auto" accepts a last axis of up to 4 channels.
    unlabeled : int or colour, default=-1
        The value of unknown pixels in label maps, and of nodata in the results. In painted maps
        it may be a colour, such as ``"#9b9b9b"`` or ``"black"``; results then have -1.
    max_iter : int, default=100
        The most iterations of a solver or an estimate.
    tol : float, default=1e-3
        Iterations end once no more than this share of the labels or probabilities changes.
    n_init : int or "auto", default="auto"
        The number of starts without labels, of which the best fit is kept. "auto" is 1, or 2
        if classes of grey or colour have no valley between them.
    n_jobs : int, default=None
        The number of threads. They share the images of a list, or else the work on one image.
        The labels do not depend on it.
    random_state : int, RandomState or None, default=None
        `fit` draws one seed from it, which every image reuses.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted. Without labels they count up with mean intensity. A class that is
        painted in a colour is the integer ``0xFFRRGGBB``.
    colors_ : dict
        Each class's colour as ``"#rrggbb"``, if the label maps had colours or palettes.
    emission_ : estimator
        The fitted emission. It holds a scikit-learn classifier as `estimator_`.
    class_prior_ : ndarray of shape (n_classes,)
        The classes' shares.
    prior_ : dict
        Those "shares", their "log_odds" at each site, and the "beta" and "temperature" that hold
        for every image. "beta" is None where it is estimated from each.
    shading_ : bool
        Whether the training images were shaded. If not, "auto" still looks at each later image.
    separations_ : ndarray or None
        With ``n_classes="auto"``, how distinct the two closest classes are, for 1, 2, ... classes.
        The largest number that reaches 3 is chosen.
    objective_ : float
        Without labels, the mean log-likelihood of a site given its neighbours, where EM ended.
    contrast_ : float
        The contrast that is used.
    seeded_ : bool
        Whether classes spread from the labels in `y`, and later from those in `known`.
    held_back_scores_ : dict or None
        With labels and ``emission="auto"``, the mean IoU of each emission that was tried.
    intensities_ : dict or None
        The training images' range, as "low" and "high". Its "profile" is None unless labels show
        that they differ in gain, in which case each image is brought to a common one.
    labels_ : ndarray or list of ndarray
        The labels of the training images. Labelled pixels keep theirs.
    beta_, n_iter_, converged_ : scalar, or ndarray with one for each image
        As in `Segmentation`, for the training images, and counting the EM of a fit without labels.
        An image of one class needs no segmenting, and has 0, 0 and True.

    See Also
    --------
    segment : The same for scores that you have already.
    HMRFClustering : The same for the rows of a table.

    References
    ----------
    .. [1] J. Lim, D. Yu and K. Pyun, "Hyper-Parameter in Hidden Markov Random Field", 2011.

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
        n_classes: int | str | None = None,
        *,
        emission: object = "auto",
        class_prior: str | ArrayLike = "auto",
        shading: bool | str = "auto",
        beta: float | str = "auto",
        solver: str = "auto",
        contrast: float | str = "auto",
        seeded: bool | str = "auto",
        connectivity: int | str = "auto",
        block_size: int | str = "auto",
        ndim: int = 2,
        spacing: Sequence[float] | None = None,
        channel_axis: int | str | None = "auto",
        unlabeled: int | str | tuple[int, int, int] = -1,
        max_iter: int = 100,
        tol: float = 1e-3,
        n_init: int | str = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_classes = n_classes
        self.emission = emission
        self.class_prior = class_prior
        self.shading = shading
        self.beta = beta
        self.solver = solver
        self.contrast = contrast
        self.seeded = seeded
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

    def fit(self, X: Images, y: Images | None = None, *, atlas: Images | None = None) -> Self:
        """Learn the classes, and segment the training images.

        Parameters
        ----------
        X : array, path, or list of them
            One image, or several.
        y : array, path, or list, default=None
            For each image a label map, in which a few scribbles among `unlabeled` will do, or
            the one class that it shows. Without it, `n_classes` classes are found.
        atlas : array, path, or list, default=None
            For each image the probability of each class at each pixel, along a last axis. It
            fixes the classes' number and order, and every later call needs one too.

        Returns
        -------
        self : object
            The fitted segmenter.
        """
        settings = self._settings(draw_seed(self.random_state))
        X = _listed(X)
        items = _in_memory(X)
        with threads_for_parts(self.n_jobs):
            training = self._check_training(X, items, y, atlas)
            trained = self._train(training, settings)
        self._store(trained, training)
        warn_of_small_classes(self.classes_, trained.sizes, self.has_labels_)

        if cast(Image, training.items[0]).planes.size > _KEPT_VALUES:
            training = training._replace(items=items)
        training = training._replace(reader=trained.model.reader)
        label = partial(label_training_image, trained.model, training, self._label_values())
        indices = range(len(training.items))
        results = list(map_images(label, indices, self.n_jobs, self.verbose))
        converged = [result.converged and trained.converged for result in results]
        self.labels_ = _in_form_of(X, [result.labels for result in results])
        self.beta_ = _figures(X, [result.beta for result in results])
        self.n_iter_ = _figures(X, [max(result.n_iter, trained.n_iter) for result in results])
        self.converged_ = _figures(X, converged)
        settings.warn_unless(all(converged))
        return self

    def fit_predict(
        self, X: Images, y: Images | None = None, *, atlas: Images | None = None
    ) -> Array | list[Array]:
        """Fit, and return the labels of the training images.

        Parameters
        ----------
        X, y, atlas
            As for `fit`.

        Returns
        -------
        labels : ndarray or list of ndarray
            This is `labels_`.
        """
        return self.fit(X, y, atlas=atlas).labels_

    def predict(
        self, X: Images, *, atlas: Images | None = None, known: Images | None = None
    ) -> Array | list[Array]:
        """Label images.

        Parameters
        ----------
        X : array, path, Dask array, or list of them
            One image, or several.
        atlas : array, path, Dask array, or list, default=None
            As for `fit`.
        known : array, path, or list, default=None
            For each image a label map whose labelled pixels are kept, such as a few scribbles.

        Returns
        -------
        labels : array or list of arrays
            Values of `classes_`, or indices into it if it holds names. Nodata is `unlabeled`.
        """
        results = self._segment(X, atlas, known, return_proba=False, return_beta=False)
        return _in_form_of(X, [result.labels for result in results])

    def predict_proba(
        self, X: Images, *, atlas: Images | None = None, known: Images | None = None
    ) -> Array | list[Array]:
        """Return the probability of each class at each pixel.

        Parameters
        ----------
        X, atlas, known
            As for `predict`.

        Returns
        -------
        proba : array or list of arrays
            With a last axis in the order of `classes_`. Nodata is NaN.
        """
        results = self._segment(X, atlas, known, return_proba=True, return_beta=False)
        return _in_form_of(X, [cast(Array, result.proba) for result in results])

    def segment(
        self,
        X: Images,
        *,
        atlas: Images | None = None,
        known: Images | None = None,
        return_proba: bool = True,
    ) -> Segmentation | list[Segmentation]:
        """Label images, and return the whole result.

        Parameters
        ----------
        X, atlas, known
            As for `predict`.
        return_proba : bool, default=True
            Also compute probabilities.

        Returns
        -------
        result : Segmentation or list of Segmentation
            The energy and agreement are those of the sites. For a Dask array they are NaN, and
            the shading is left out.
        """
        return _in_form_of(X, self._segment(X, atlas, known, return_proba, return_beta=True))

    def log_likelihood(self, X: Images) -> Array | list[Array]:
        """Return the emission's scores, as the function `segment` takes them.

        They allow for shading, but hold neither `class_prior` nor an atlas.

        Parameters
        ----------
        X : array, path, or list of them
            One image, or several.

        Returns
        -------
        log_likelihood : ndarray or list of ndarray
            One score for each site, with a last axis in the order of `classes_`. Nodata is NaN.
        """
        model = self._model()

        def score(item: object, name: str) -> Array:
            return log_likelihood(model, model.reader.read(item, name))

        return _in_form_of(X, list(map_images(score, _in_memory(X), self.n_jobs, self.verbose)))

    def score(
        self, X: Images, y: Images, sample_weight: None = None, *, atlas: Images | None = None
    ) -> float:
        """Return the accuracy over labelled valid pixels.

        If `fit` had neither labels nor an atlas, the classes are first matched as well as possible.

        Parameters
        ----------
        X, y, atlas
            As for `fit`.
        sample_weight : None
            Every pixel counts alike. A `Pipeline` passes this on.

        Returns
        -------
        score : float
            From 0 to 1.
        """
        if sample_weight is not None:
            raise ValueError("score takes no sample_weight. Mark pixels as unlabeled instead.")
        X = _listed(X)
        results = self._segment(X, atlas, None, return_proba=False, return_beta=False)
        predicted = [np.asarray(result.labels) for result in results]
        targets = self._targets(X, y, self.colors_)
        classes = targets.classes()
        values = label_values(classes, self.unlabeled)
        if classes.dtype.kind == "U" and self.has_labels_:
            index = {name: k for k, name in enumerate(self.classes_)}
            values[:-1] = [index.get(name, len(index)) for name in classes]
        truth = [values[targets.indices(i, classes, p.shape)] for i, p in enumerate(predicted)]
        match = not (self.has_labels_ or self.has_atlas_)
        return pixel_accuracy(truth, predicted, match=match, unlabeled=targets.unlabeled)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags

    def _settings(self, seed: int) -> Settings:
        unlabeled_value(self.unlabeled)
        if not is_auto(self.shading):
            check_flag("shading", self.shading)
        if not is_auto(self.seeded):
            check_flag("seeded", self.seeded)
        return Settings.check(
            beta=self.beta, solver=self.solver, max_iter=self.max_iter, tol=self.tol, seed=seed
        )

    def _reader(self, n_channels: int | None, is_seeded: bool = False) -> Reader:
        contrast = check_number("contrast", self.contrast, ["auto"])
        has_contrast = is_seeded or contrast not in ("auto", 0)
        ndim = check_integer("ndim", self.ndim, 2, 3)
        connectivity = check_connectivity(self.connectivity, ndim, has_contrast)
        Geometry.check(ndim, connectivity, self.spacing)
        spacing = None
        if self.spacing is not None:
            spacing = tuple(np.broadcast_to(self.spacing, self.ndim).tolist())
        channel_axis = self.channel_axis
        if is_auto(channel_axis) and n_channels is not None and n_channels > 1:
            channel_axis = -1  # the first image has shown how long that axis is
        return Reader(ndim, connectivity, spacing, channel_axis, n_channels)

    def _targets(self, X: Images, y: Images | None, colors: dict[int, str]) -> Targets:
        n_images = len(as_list(X)) if holds_several(X) else None
        return Targets.check(y, n_images, self.ndim, self.unlabeled, colors)

    def _check_training(
        self, X: Images, items: list[object], y: Images | None, atlas: Images | None
    ) -> Training:
        """The first image is kept as it was read, since fitting needs it several times."""
        targets = self._targets(X, y, {})
        first = self._reader(None).read(items[0], "image 0")
        atlases = one_for_each(atlas, X, "atlas")
        reader = self._reader(first.n_channels)
        return Training([first, *items[1:]], atlases, targets, targets.classes(), reader)

    def _options(self, training: Training) -> Options:
        n_classes = count_classes(self.n_classes, training)
        if not is_auto(self.n_init):
            check_integer("n_init", self.n_init)
        options = Options(
            n_classes=n_classes,
            emission=self.emission,
            block_size=self.block_size,
            class_prior=self.class_prior,
            shading=self.shading,
            n_init=self.n_init,
            contrast=self.contrast,
        )
        options.prior(n_classes)
        return options

    def _train(self, training: Training, settings: Settings) -> Trained:
        options = self._options(training)
        if training.atlases is None:
            training.targets.check_for_fit(training.image)
        is_seeded = choose_seeded(self.seeded, self.emission, self.beta, training)
        training = training._replace(reader=self._reader(training.reader.n_channels, is_seeded))
        return train(training, options, settings, is_seeded)

    def _store(self, trained: Trained, training: Training) -> None:
        model = trained.model
        self.has_labels_ = len(training.classes) > 0
        self.has_atlas_ = training.atlases is not None
        self.classes_ = training.classes
        if not self.has_labels_:
            numbers = np.setdiff1d(np.arange(model.n_classes + 1), [training.targets.unlabeled])
            self.classes_ = numbers[: model.n_classes]
        self.colors_ = training.targets.colors
        self.emission_ = model.emission
        self.prior_ = model.prior._asdict()
        self.class_prior_ = model.prior.shares
        self.brightness_ = model.brightness
        self.shading_ = model.is_shaded
        self.lowest_levels_ = model.lowest_levels
        self.contrast_, self.edge_metric_, self.seeded_ = model.pairs
        self.objective_ = trained.objective
        self.separations_ = trained.separations
        self.held_back_scores_ = trained.held_back_scores
        self.intensities_ = model.reader.intensities and model.reader.intensities._asdict()
        self.block_size_ = model.block
        self.n_channels_in_ = model.reader.n_channels
        self.seed_ = model.settings.stopping.seed

    def _model(self) -> Model:
        check_is_fitted(self, "emission_")
        intensities = Intensities(**self.intensities_) if self.intensities_ else None
        return Model(
            reader=self._reader(self.n_channels_in_, self.seeded_)._replace(
                intensities=intensities
            ),
            settings=self._settings(self.seed_),
            emission=self.emission_,
            block=self.block_size_,
            prior=Prior(**self.prior_),
            brightness=self.brightness_,
            is_shaded=self.shading_,
            lowest_levels=self.lowest_levels_,
            pairs=Pairs(self.contrast_, self.edge_metric_, self.seeded_),
        )

    def _label_values(self) -> Array:
        values = label_values(self.classes_, self.unlabeled)
        if values[-1] in values[:-1]:
            raise ValueError(f"unlabeled={self.unlabeled} is one of the fitted classes. Fit again.")
        return values

    def _segment(
        self,
        X: Images,
        atlas: Images | None,
        known: Images | None,
        return_proba: bool,
        return_beta: bool,
    ) -> list[Segmentation]:
        model = self._model()
        X = _listed(X)
        if self.has_atlas_ and atlas is None:
            raise ValueError("The segmenter was fitted with an atlas. Pass atlas= here too.")
        batch = Batch(
            items=_items(X),
            atlases=one_for_each(atlas, X, "atlas"),
            known=None if known is None else self._targets(X, known, self.colors_),
            values=self._label_values(),
        )
        run = partial(segment_item, model, batch, return_proba, return_beta)
        results = list(map_images(run, range(len(batch.items)), self.n_jobs, self.verbose))
        model.settings.warn_unless(all(result.converged for result in results))
        return results


def _listed(X: Images) -> Images:
    """Return several images as a list, which unlike a generator can be gone through again."""
    return as_list(X) if holds_several(X) else X


def _items(X: Images) -> list[object]:
    return as_list(X) if holds_several(X) else [X]


def _in_memory(X: Images) -> list[object]:
    items = _items(X)
    if any(map(is_lazy, items)):
        raise TypeError(
            "Only predict, predict_proba and segment take a Dask array. Compute a part of it, "
            "such as X[:2000, :2000].compute(), and pass that here."
        )
    return items


def _in_form_of(X: Images, results: list[Result]) -> Result | list[Result]:
    return results if holds_several(X) else results[0]


def _figures(X: Images, values: list[Result]) -> Result | Array:
    return np.array(values) if holds_several(X) else values[0]

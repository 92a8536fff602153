"""Segmenting a Dask array chunk by chunk, with one scene for the whole."""

import math
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from ..._compile import Array
from ...field import make_energy
from ...images import Image, channels_first, check_channels, is_path, map_with_halo, read_image
from .._result import Segmentation
from ..sites import Frame, Sample, check_atlas, check_atlas_shape, join_samples, with_atlas
from ._image import describe, segment_image, survey_image
from ._intensities import sample_pixels, sampling_grid
from ._model import Model, Reader
from ._scene import Scene, Tiles, choose_smoothing, draw_sample, needs_sample, scene_scores, survey

if TYPE_CHECKING:
    from dask.array import Array as LazyArray
    from dask.delayed import Delayed

# An array of up to this many pixels is surveyed whole, and a larger one in parts of that size.
_SURVEY = 2**22
_SAMPLES = 32  # how many times an image's sample is drawn from a larger one
_HALO = 48  # pixels across which labels hardly influence each other
_HALO_SITES = 12  # and further with blocks


def segment_lazily(
    model: Model,
    item: object,
    name: str,
    *,
    atlas: object,
    known: Array | None,
    values: Array,
    return_proba: bool,
    return_beta: bool,
) -> Segmentation:
    """Return lazy labels, in these `values`, and probabilities. Only `return_beta` computes."""
    import dask.array as da

    if model.pairs.is_seeded and known is not None:
        raise TypeError(
            f"Scribbles spread over a whole image, but {name} is a Dask array. Compute it, or fit "
            "with seeded=False."
        )
    ndim = model.reader.ndim
    planes = channels_first(item, name, ndim, model.reader.channel_axis)
    check_channels(name, len(planes), model.reader.n_channels)
    model = model._replace(reader=model.reader._replace(channel_axis=-1))
    # An atlas and known labels travel with the image, as further channels.
    layers = [_at_trained_gain(model.reader, da.moveaxis(planes, 0, -1), name)]
    model = model._replace(reader=model.reader._replace(intensities=None))
    shape = planes.shape[1:]
    if atlas is not None:
        tissues = da.asarray(read_image(atlas, ndim=ndim) if is_path(atlas) else atlas)
        check_atlas_shape(tissues.shape, name, shape, model.n_classes)
        layers.append(tissues.rechunk((*planes.chunks[1:], -1)))
    if known is not None:
        layers.append(da.asarray(known[..., None]).rechunk((*planes.chunks[1:], -1)))
    array = da.concatenate(layers, axis=-1)
    chunks = _Chunks(model, name, shape, atlas is not None, known is not None, values)
    scene = _survey_lazily(chunks, array)

    halo = _HALO + _HALO_SITES * model.block
    if ndim == 3:
        halo //= 4  # a volume's halo is a far larger share of a chunk, and its borders are stiffer
    halo += getattr(model.emission, "reach", 0)
    apply = partial(
        map_with_halo,
        array=array,
        ndim=ndim,
        halo=halo,
        align=model.alignment,
        shared=scene,
        locate=True,
    )
    labels = apply(chunks.labels, dtype=values.dtype)
    proba = None
    if return_proba:
        proba = apply(chunks.proba, dtype=float, n_outputs=model.n_classes)
    if not return_beta:
        return Segmentation(labels, proba, np.nan, np.nan, np.nan, 0, True)
    smoothing = scene.compute().smoothing
    return Segmentation(
        labels, proba, smoothing.beta, np.nan, np.nan, 0, True, smoothing.temperature
    )


def _at_trained_gain(reader: Reader, array: "LazyArray", name: str) -> "LazyArray":
    """Divide the array (*shape, channels) by one gain, and check its range, when it is computed."""
    import dask.array as da
    from dask import delayed

    if reader.intensities is None or reader.intensities.is_loose:  # not worth a copy in floats
        return array
    part = array
    if reader.intensities.profile is None:  # a few chunks tell the range
        part = array.blocks[tuple(slice(n // 6, None, -(-n // 3)) for n in array.numblocks[:-1])]
    gain = delayed(partial(_find_gain, reader, name))(part[sampling_grid(part.shape[:-1])])
    return array / da.from_delayed(gain, (), float)


def _find_gain(reader: Reader, name: str, sample: Array) -> Array:
    assert reader.intensities is not None
    image = reader._replace(intensities=None).read(sample, name)
    return np.array(reader.intensities.gain(sample_pixels(image), name))


class _Chunks:
    """What is done to each chunk, in the workers."""

    def __init__(
        self,
        model: Model,
        name: str,
        shape: tuple[int, ...],
        has_atlas: bool,
        has_known: bool,
        values: Array,
    ) -> None:
        self.model = model
        self.name = name
        self.shape = shape
        self.has_atlas = has_atlas
        self.has_known = has_known
        self.values = values

    def unpack(self, chunk: Array) -> tuple[Image, Array | None, Array | None]:
        """Return the chunk's image, atlas and known labels."""
        atlas = known = None
        if self.has_known:
            known = chunk[..., -1].astype(np.int16)
            chunk = chunk[..., :-1]
        if self.has_atlas:
            atlas = check_atlas(chunk[..., -self.model.n_classes :], self.name, chunk.shape[:-1])
            chunk = chunk[..., : -self.model.n_classes]
        return self.model.reader.read(chunk, self.name), atlas, known

    def survey_whole(self, array: Array) -> Scene:
        image, atlas, _ = self.unpack(array)
        return survey_image(self.model, image, atlas)

    def sample(self, chunk: Array, origin: tuple[int, ...], share: float) -> Sample | None:
        image, atlas, _ = self.unpack(chunk)
        if not image.n_valid:
            return None
        grid = describe(self.model, image, atlas, Frame(origin, self.shape))
        return draw_sample(self.model.emission, grid, self.model.block, share, Tiles.WIDE)

    def survey_samples(self, samples: list[Sample | None]) -> Scene:
        model = self.model
        found = [sample for sample in samples if sample is not None]
        if not found:
            return Scene(smoothing=choose_smoothing(model, None))
        scene = survey(model, found, model.reader.geometry())
        sites = join_samples(found, model.reader.geometry())
        scores = scene_scores(model, scene, scene.correct(sites))
        scores = with_atlas(scores, sites.log_prior, model.prior.shares) + model.prior.log_odds
        energy = make_energy(sites.graph, model.n_classes, scores.__getitem__)
        return scene._replace(smoothing=choose_smoothing(model, energy))

    def labels(self, chunk: Array, scene: Scene, origin: tuple[int, ...]) -> Array:
        return self.values[self._segment(chunk, scene, origin, False).labels]

    def proba(self, chunk: Array, scene: Scene, origin: tuple[int, ...]) -> Array:
        return cast(Array, self._segment(chunk, scene, origin, True).proba)

    def _segment(
        self, chunk: Array, scene: Scene, origin: tuple[int, ...], return_proba: bool
    ) -> Segmentation:
        image, atlas, known = self.unpack(chunk)
        result = segment_image(
            self.model,
            image,
            atlas=atlas,
            known=known,
            return_proba=return_proba,
            scene=scene,
            frame=Frame(origin, self.shape),
        )
        self.model.settings.warn_unless(result.converged)
        return result


def _survey_lazily(chunks: _Chunks, array: "LazyArray") -> "Delayed":
    """Return the scene. Every part of the array has its say, so no object is overlooked."""
    from dask import delayed

    model = chunks.model
    if not model.estimates_beta and not needs_sample(model):
        return delayed(chunks.survey_samples)([])
    if math.prod(chunks.shape) <= _SURVEY:
        return delayed(chunks.survey_whole)(array)
    side = round(_SURVEY ** (1 / len(chunks.shape)))
    sizes = [max(axis) * max(1, side // max(axis)) for axis in array.chunks[:-1]]
    parts = array.rechunk((*sizes, -1)).to_delayed()[..., 0]
    share = max(_SAMPLES / parts.size, 0.25)
    samples = [
        delayed(chunks.sample)(part, tuple(np.multiply(index, sizes).tolist()), share)
        for index, part in np.ndenumerate(parts)
    ]
    return delayed(chunks.survey_samples)(samples)

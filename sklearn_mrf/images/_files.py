"""Reading image files, in one place."""

import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from .._compile import Array
from .._parameters import MAX_FILE_VALUES, check_integer

SUFFIXES = {".bmp", ".gif", ".jp2", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SUFFIXES |= {".pbm", ".pgm", ".pnm", ".ppm", ".ras"}

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_SIGNATURE = b"\x89PNG"
_JPEG_2000_SIGNATURES = (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")
_NETPBM_SIGNATURES = (b"P2", b"P3", b"P5", b"P6")
_PNG_BIT_DEPTH = 24  # its position in the file
_ORIENTATION_TAG = 274
_GDAL_NODATA_TAG = 42113


def read_image(path: Any, *, ndim: int = 2) -> Array:
    """Read an image file as it is meant to be seen, with all its bits.

    Channels come last, the image is upright, and palette and CMYK colours become RGB.
    Transparent pixels and a GeoTIFF's nodata become NaN.

    Parameters
    ----------
    path : str, path-like or PIL.Image.Image
        A TIFF, or any format that Pillow reads.
    ndim : {2, 3}, default=2
        With 3, the file's pages are the slices of a volume.

    Returns
    -------
    image : ndarray
        Of `ndim` axes, and one more if there are several channels. It has the file's dtype,
        or a float one if there is nodata.

    Examples
    --------
    >>> import skimage
    >>> from sklearn_mrf import read_image
    >>> read_image(f"{skimage.data_dir}/coffee.png").shape
    (400, 600, 3)
    """
    return _read(path, ndim, as_labels=False)


def read_labels(path: Any, *, ndim: int = 2) -> Array:
    """Read a label map: the stored values, which for a palette image are its indices.

    Parameters
    ----------
    path : str, path-like or PIL.Image.Image
        A file in a lossless format.
    ndim : {2, 3}, default=2
        With 3, the file's pages are the slices of a volume.

    Returns
    -------
    labels : ndarray
        Of `ndim` axes. Nodata is NaN, which estimators take as unlabelled.
    """
    labels = _read(path, ndim, as_labels=True)
    if labels.ndim == ndim:
        return labels
    if not np.array_equal(labels[..., 1:], labels[..., :-1], equal_nan=True):
        raise ValueError(
            f"{path} is a colour image of shape {labels.shape}, but a label map has one integer "
            "a pixel. Save it as a palette or grey image, or map each colour to a class."
        )
    return labels[..., 0]


def _read(path: Any, ndim: int, as_labels: bool) -> Array:
    check_integer("ndim", ndim, 2, 3)
    is_open = hasattr(path, "getbands")
    if not is_open:
        with open(os.fspath(path), "rb") as file:
            head = file.read(32)
    try:
        if is_open:
            pages = _pillow_page(path, as_labels)[None]
        elif head.startswith(_TIFF_SIGNATURES):
            pages = _read_tiff(path, ndim, as_labels)
        elif head.startswith(_PNG_SIGNATURE) and head[_PNG_BIT_DEPTH] == 16:
            pages = _read_with_codec(path, "png_decode")
        elif head.startswith(_JPEG_2000_SIGNATURES):
            pages = _read_with_codec(path, "jpeg2k_decode")
        elif head.startswith(_NETPBM_SIGNATURES):
            pages = _read_netpbm(path)
        else:
            pages = _read_with_pillow(path, ndim, as_labels)
    except MemoryError:
        raise
    except Exception as error:  # each decoder has exceptions of its own
        raise ValueError(f"Cannot read {path}: {error}") from error
    pages = pages[..., 0] if pages.shape[-1] == 1 else pages
    return pages[0] if ndim == 2 else pages


def _check_size(n_pages: int, n_values: int, ndim: int) -> None:
    if n_pages > 1 and ndim == 2:
        raise ValueError(
            f"it is a multi-page file of {n_pages} pages. Use ndim=3 for a volume. If it holds "
            "bands, load it with tifffile.imread, and pass the array with the bands last."
        )
    if n_values > MAX_FILE_VALUES:
        raise ValueError(
            f"it holds {n_values} values, over the limit of {MAX_FILE_VALUES}. "
            "Cut it into tiles, or open it as a Dask array."
        )


def _stack(pages: list[Array]) -> Array:
    if len({page.shape[1:] for page in pages}) > 1:
        raise ValueError("its pages differ in size, so they are no volume. Save them apart.")
    return np.concatenate(pages) if len(pages) > 1 else pages[0]


def _with_nodata(pixels: Array, missing: Array) -> Array:
    if not missing.any():
        return pixels
    return np.where(missing, np.nan, pixels.astype(np.result_type(pixels, np.float32)))


def _without_alpha(pixels: Array, channel: int = -1) -> Array:
    return _with_nodata(np.delete(pixels, channel, axis=-1), pixels[..., [channel]] == 0)


def _upright(pages: Array, orientation: int) -> Array:
    """Undo an EXIF or TIFF orientation on (pages, rows, columns, channels)."""
    if orientation in (5, 6, 7, 8):
        pages = pages.swapaxes(1, 2)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return pages[:, ::rows, ::columns]


def _read_with_pillow(path: Any, ndim: int, as_labels: bool) -> Array:
    from PIL import Image, ImageSequence

    try:
        file = Image.open(path)
    except Image.DecompressionBombError as error:
        raise ValueError(f"{error} Save it as TIFF, or cut it into tiles.") from error
    with file:
        if as_labels and file.format == "JPEG":
            raise ValueError("JPEG compression alters labels. Save the label map as PNG.")
        # Cameras append previews and depth maps to a JPEG, which makes it an "MPO".
        n_pages = 1 if file.format == "MPO" else getattr(file, "n_frames", 1)
        _check_size(n_pages, n_pages * file.width * file.height * len(file.getbands()), ndim)
        pages = ImageSequence.Iterator(file)
        return _stack([_pillow_page(pages[index], as_labels)[None] for index in range(n_pages)])


def _pillow_page(page: Any, as_labels: bool) -> Array:
    from PIL import ImageOps

    page = ImageOps.exif_transpose(page)
    is_grey = page.mode in ("1", "L", "LA", "F") or page.mode.startswith("I")
    if not is_grey and not (as_labels and page.mode == "P"):
        palette = np.reshape(page.getpalette() or [0, 1, 2], (-1, 3))
        mode = "L" if (palette == palette[:, :1]).all() else "RGB"
        page = page.convert(mode + "A" if page.has_transparency_data else mode)
    elif page.mode in ("1", "L") and page.has_transparency_data and not as_labels:
        page = page.convert("LA")
    pixels = np.atleast_3d(np.array(page))
    if page.mode == "1":
        return (pixels != 0).astype(np.uint8)
    return _without_alpha(pixels) if page.mode in ("LA", "RGBA") else pixels


def _read_netpbm(path: Any) -> Array:
    """Read a PGM or PPM, whose values Pillow would rescale or cut to 8 bits."""
    content = Path(path).read_bytes()
    header = re.match(rb"P(\d)" + rb"(?:\s|#.*\n)+(\d+)" * 3 + rb"\s", content)
    if header is None:
        raise ValueError("its header is damaged.")
    kind, width, height, largest = map(int, header.groups())
    dtype, shape = (
        np.dtype("u1" if largest < 256 else "u2"),
        (1, height, width, 1 if kind % 3 else 3),
    )
    body = content[header.end() :]
    if kind < 4:
        return np.array(body.split(), dtype).reshape(shape)
    return (
        np.frombuffer(body, dtype.newbyteorder(">"), math.prod(shape)).astype(dtype).reshape(shape)
    )


def _read_with_codec(path: Any, decoder: str) -> Array:
    """Read a format that Pillow would cut to 8 bits if it has colour or alpha."""
    import imagecodecs
    from PIL import Image

    with Image.open(path) as file:
        orientation = file.getexif().get(_ORIENTATION_TAG, 1)
    pixels = np.atleast_3d(getattr(imagecodecs, decoder)(Path(path).read_bytes()))[None]
    return _upright(_without_alpha(pixels) if pixels.shape[-1] in (2, 4) else pixels, orientation)


def _read_tiff(path: Any, ndim: int, as_labels: bool) -> Array:
    import tifffile

    with tifffile.TiffFile(path) as file:
        first = file.pages.first
        kind = tifffile.PHOTOMETRIC(first.photometric).name
        is_fax = tifffile.COMPRESSION(first.compression).name.startswith("CCITT")
        if is_fax or kind not in ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE"):
            return _read_with_pillow(path, ndim, as_labels)
        parts = [
            part for part in file.series if not (part.keyframe.is_reduced or part.keyframe.is_mask)
        ] or file.series
        n_pages = sum(
            math.prod(size for size, axis in zip(part.shape, part.axes) if axis not in "YXCS")
            for part in parts
        )
        _check_size(n_pages, sum(part.size for part in parts), ndim)
        pages = _stack([_tiff_pages(part) for part in parts])
        nodata = first.tags.valueof(_GDAL_NODATA_TAG)
        if nodata is not None:
            with np.errstate(over="ignore"):
                pages = _with_nodata(pages, pages == float(nodata.replace(",", ".")))
        if not as_labels:
            pages = _tiff_colours(pages, first, kind)
        extras = enumerate(first.extrasamples, -len(first.extrasamples))
        for channel in [channel for channel, meaning in extras if meaning][:1]:
            # Writers call the fourth of four bands alpha, but real alpha is mostly on or off.
            alpha = pages[..., channel]
            if np.mean((alpha > 0) & (alpha < alpha.max())) <= 0.5:
                pages = _without_alpha(pages, channel)
        for mask in [part for part in file.series if part.keyframe.is_mask][:1]:
            pages = _with_nodata(pages, _tiff_pages(mask) == 0)
        return _upright(pages, first.tags.valueof(_ORIENTATION_TAG, 1))


def _tiff_pages(series: Any) -> Array:
    """Return a TIFF series as (pages, rows, columns, channels)."""
    pixels = series.asarray()
    rank = [{"Y": 1, "X": 2, "C": 3, "S": 3}.get(axis, 0) for axis in series.axes]
    shape = [math.prod(n for n, r in zip(pixels.shape, rank) if r == axis) for axis in range(4)]
    pixels = pixels.transpose(np.argsort(rank, kind="stable")).reshape(shape)
    return pixels.astype(np.uint8) if pixels.dtype == bool else pixels


def _tiff_colours(pages: Array, page: Any, kind: str) -> Array:
    if kind == "MINISWHITE" and page.dtype.kind in "bu":
        return 2**page.bitspersample - 1 - pages
    if kind != "PALETTE":
        return pages
    palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    palette = palette[:, :1] if (palette == palette[:, :1]).all() else palette
    return _with_nodata(palette[np.nan_to_num(pages[..., 0]).astype(int)], np.isnan(pages))

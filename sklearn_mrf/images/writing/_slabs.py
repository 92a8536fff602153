"""A label map as compact pieces, since its classes must be known before a file can begin."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._compile import Array
from ..._parallel import is_lazy
from .._labels import check_label_map, distinct


class Piece(NamedTuple):
    values: Array  # distinct
    indices: Array | Path  # of each pixel into `values`, or a file of them

    def lookup(self, table: Array) -> Array:
        indices = np.load(self.indices) if isinstance(self.indices, Path) else self.indices
        return table.take(indices, axis=0)


class Slabs(NamedTuple):
    values: Array  # distinct, over all pieces
    pieces: list[Piece]  # in the order of np.ndindex
    chunks: tuple[tuple[int, ...], ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(sum, self.chunks))

    def each(self, table: Array) -> Iterator[tuple[int, Array]]:
        """Yield each row of chunks and where it starts, with `table` in place of `values`."""
        pieces, top = iter(self.pieces), 0
        edges = [np.cumsum([0, *sizes]) for sizes in self.chunks[1:]]
        for height in self.chunks[0]:
            slab = np.empty((height, *self.shape[1:], *table.shape[1:]), table.dtype)
            for place in np.ndindex(*map(len, self.chunks[1:])):
                piece = next(pieces)
                box = [slice(edge[at], edge[at + 1]) for edge, at in zip(edges, place)]
                slab[:, *box] = piece.lookup(table[np.searchsorted(self.values, piece.values)])
            if height:
                yield top, slab
            top += height

    def whole(self, table: Array) -> Array:
        return np.concatenate([slab for _, slab in self.each(table)])


def compute_slabs(labels: Any, unlabeled: int, folder: Path) -> Slabs:
    """Take an array as one piece, or compute a Dask array's chunks into files in `folder`."""
    if is_lazy(labels):
        import dask

        spill = dask.delayed(_spill)
        chunks = enumerate(labels.to_delayed().ravel())
        tasks = [spill(chunk, unlabeled, folder / f"{index}.npy") for index, chunk in chunks]
        pieces, sizes = list(dask.compute(*tasks)), labels.chunks
    else:
        pieces = [Piece(*_compact(labels, unlabeled))]
        sizes = tuple((size,) for size in labels.shape)
    return Slabs(np.unique(np.concatenate([piece.values for piece in pieces])), pieces, sizes)


def _compact(labels: Array, unlabeled: int) -> tuple[Array, Array]:
    """Return the distinct values, and each pixel's index into them."""
    if labels.dtype.kind == "f":
        labels = np.where(np.isnan(labels), np.float64(unlabeled), labels)
    values = distinct(labels)
    indices = np.searchsorted(values, labels).astype(np.min_scalar_type(len(values)))
    return values.astype(np.int64), indices


def _spill(chunk: Array, unlabeled: int, path: Path) -> Piece:
    values, indices = _compact(check_label_map(chunk, "labels", chunk.ndim), unlabeled)
    np.save(path, indices)
    return Piece(values, path)

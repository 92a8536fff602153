"""Spreading work over workers: the images of a list, or else the parts of one image."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from joblib import effective_n_jobs, wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

Part = TypeVar("Part")
Result = TypeVar("Result")

# A task this large hides the cost of dispatching it, and keeps the progress bar moving.
_MAX_BATCH = 32

# The threads that `map_parts` may use. joblib's would wait 10 ms for each call's results.
_THREADS: ContextVar[ThreadPoolExecutor | None] = ContextVar("threads", default=None)


@contextmanager
def threads_for_parts(n_jobs: int | None) -> Iterator[None]:
    """Let `map_parts` use `n_jobs` threads within this block."""
    n_workers = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
    if n_workers == 1:
        yield
        return
    with ThreadPoolExecutor(n_workers) as threads:
        token = _THREADS.set(threads)
        try:
            yield
        finally:
            _THREADS.reset(token)


def map_parts(function: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """Return ``function(part)`` for each part of one image, on the threads that it was given.

    The parts must not depend on how many threads there are, or the results might.
    """
    parts = list(parts)
    threads = _THREADS.get()
    if threads is None or len(parts) == 1:
        return [function(part) for part in parts]
    # The context carries numpy's errstate. A part that waited for parts of its own could deadlock.
    context = copy_context()
    context.run(_THREADS.set, None)
    return list(threads.map(lambda part: context.copy().run(function, part), parts))


def map_images(
    function: Callable[[Any, str], Result],
    items: Sequence[Any],
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Iterator[Result]:
    """Yield ``function(item, name)`` in order, where errors call the item `name`.

    Threads do the work, since kernels release the GIL, unless the caller has chosen another
    joblib backend. A single image gets them all, for `map_parts`.
    """
    n_workers = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
    results: Iterator[Result]
    if len(items) == 1:
        results = (threads_for_parts(n_jobs)(function)(item, "image 0") for item in items)
    elif n_workers == 1:
        results = (function(item, f"image {index}") for index, item in enumerate(items))
    else:
        size = min(_MAX_BATCH, max(1, len(items) // (4 * n_workers)))
        backend, _ = get_active_backend(prefer="threads")
        form = "generator" if backend.supports_return_generator else "list"
        function = wrap_non_picklable_objects(function)  # multiprocessing cannot send closures
        batches = Parallel(n_jobs=n_jobs, prefer="threads", return_as=form)(
            delayed(_map_batch)(function, items[first : first + size], first)
            for first in range(0, len(items), size)
        )
        results = (result for batch in batches for result in batch)
    if not verbose:
        return results
    from tqdm import tqdm

    return iter(tqdm(results, total=len(items), unit="image"))


def _map_batch(
    function: Callable[[Any, str], Result], items: Sequence[Any], first: int
) -> list[Result]:
    return [function(item, f"image {index}") for index, item in enumerate(items, first)]


def is_data_array(image: Any) -> bool:
    return hasattr(type(image), "dims") and hasattr(type(image), "data")


def is_lazy(image: Any) -> bool:
    """Whether `image` is a Dask array or a DataArray over one, without importing either."""
    array = image.data if is_data_array(image) else image
    return hasattr(array, "map_overlap") and hasattr(array, "chunks")

"""Passing over a Dask array twice, without holding it in memory in between."""

from typing import Any

import dask.array as da
from dask.base import tokenize
from dask.core import flatten
from dask.delayed import Delayed
from dask.optimization import cull
from dask.task_spec import Alias, DataNode, GraphNode, Task, TaskRef


def loaded_after(first: Delayed, array: da.Array) -> da.Array:
    """Return a copy of `array` whose chunks are loaded anew, row by row, once `first` is done.

    Dask would otherwise keep every chunk that went into `first`. Its own `bind` does not copy
    tasks such as those of slicing. Each row waits for a gate of its own, because with one gate
    for all the scheduler loses its order, and holds most of the array again. Each also has names
    of its own, as a cluster holds back only groups of tasks that depend on a few others.
    """
    name = f"reload-{tokenize(first, array)}"
    graph = dict(array.__dask_optimize__(array.dask, array.__dask_keys__()))
    if not graph or not all(_stands_alone(key, graph) for key in graph):
        return array  # it was persisted, so a cluster holds it anyway
    copies: dict[Any, Any] = {}
    names: dict[Any, Any] = {}
    gate = first.key
    for row, chunks in enumerate(array.__dask_keys__()):
        previous = gate
        gate = (f"gate-{row}-{name}", 0)
        copies[gate] = Task(gate, id, TaskRef(previous))
        needed, _ = cull(graph, chunks)
        keys = [key for key in needed if key not in names and not isinstance(graph[key], DataNode)]
        names |= {key: (f"copy-{row}-{name}", index) for index, key in enumerate(keys)}
        for key in keys:
            inputs = {each: names[each] for each in graph[key].dependencies if each in names}
            copy = graph[key].substitute(inputs, key=names[key])
            copies[names[key]] = copy if inputs else Task(names[key], _second, TaskRef(gate), copy)
        for key in flatten(chunks):
            copies[name, *key[1:]] = Alias((name, *key[1:]), names.get(key, key))
    tasks = {**graph, **first.dask, **copies}
    return da.Array(tasks, name, array.chunks, meta=array)


def _stands_alone(key: Any, graph: dict[Any, Any]) -> bool:
    """Whether a task needs only other tasks of the graph, and no future."""
    node = graph[key]
    return isinstance(node, GraphNode) and all(k in graph and k != key for k in node.dependencies)


def _second(gate: Any, value: Any) -> Any:
    return value

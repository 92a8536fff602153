"""The best expansion move, as a minimum cut.

Search trees grow from the source and the sink, and are repaired after each augmentation. Sites
that end in the source's tree take the expanding label. Kernels reach a site's arcs by their
number `d` at that site, through `_degree` and `_follow`, which alone know the kind of graph.

Nearly all paths are short, so each band of the graph is cut by itself first, in the cache and
beside the others. The same trees then grow across the seams, which keeps the cut exact.

References
----------
Boykov and Kolmogorov (2004), "An experimental comparison of min-cut/max-flow algorithms for
energy minimization in vision".
Liu and Sun (2010), "Parallel graph-cuts by adaptive bottom-up merging".
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import uint64

from .._compile import Array, Index, exact_kernel, inner_kernel
from .._parallel import map_parts
from ._energy import Energy
from ._graph import Band
from ._network import Arcs, build_network

# The columns of a site's state. Its parent is the number of an arc, or one of the marks below.
_TREE, _PARENT, _QUEUED = range(3)
_ROOT, _ORPHAN = -1, -2
_SOURCE, _FREE, _SINK = 1, 0, -1
# The columns of a site's marks: when its depth in its tree was last known, and that depth.
_TIME, _DEPTH = range(2)
# The queues, and the entries of their cursor.
_ACTIVE, _ORPHANS = range(2)
_HEAD, _TAIL, _CLOCK = range(3)
# Work between returns to Python, so that Ctrl-C is heard.
_WORK_PER_CALL = 20_000_000


class _Search(NamedTuple):
    """Where a search for paths has got to."""

    active: Array  # the sites from which trees may still grow
    clock: int
    work: int  # its visits to sites


class Expansion:
    """The buffers of the cut, which all moves on one energy share.

    `budget` is the number of visits to sites that the moves may still make between them.
    """

    def __init__(self, energy: Energy, budget: float = math.inf) -> None:
        n_slots = len(energy.best)
        self.energy = energy
        self.budget = budget
        self.arcs = Arcs.of(energy.graph)
        self.capacity = np.zeros(self.arcs.size, np.float32)
        self.excess = np.zeros(n_slots, np.float32)
        self.state = np.zeros((n_slots, 4), np.int32 if self.arcs.is_sparse else np.int8)
        self.marks = np.zeros((n_slots, 2), np.int32)

    def expand(self, labels: Array, label: int) -> int:
        """Switch the best set of sites to `label` in place, and return its size.

        Once the budget has run out, the set is only a guess.
        """
        graph = self.energy.graph
        active, clocks, work = zip(*map_parts(partial(self._cut_band, labels, label), graph.bands))
        search = _Search(np.concatenate(active), max(clocks), sum(work))
        self.budget -= search.work
        while len(search.active) and self.budget > 0:
            search = self._search(graph.whole, search, self.budget)
            self.budget -= search.work
        return sum(
            map_parts(lambda band: _switch(band.runs, self.state, labels, label), graph.bands)
        )

    def _cut_band(self, labels: Array, label: int, band: Band) -> _Search:
        """Saturate the paths within a band. Its trees may then grow on from its rims."""
        network = self.arcs, self.capacity, self.excess
        build_network(self.energy, labels, label, band, *network)
        self.marks[band.first : band.stop] = 0
        roots = np.empty(band.stop - band.first + 1, np.int32)
        n_roots = _plant(*network, self.state, roots, band.runs, band.first, band.stop)
        roots = roots[:n_roots].copy()
        allowed = max(self.budget, 0) / len(self.energy.graph.bands)
        search = self._search(band, _Search(roots, 0, 0), allowed)
        active = [search.active]
        for rim in band.rims:
            state = self.state[rim]
            woken = np.flatnonzero((state[:, _TREE] == _SOURCE) & (state[:, _QUEUED] == 0))
            state[woken, _QUEUED] = True
            active.append(woken + rim.start)
        return search._replace(active=np.concatenate(active))

    def _search(self, band: Band, start: _Search, allowed: float) -> _Search:
        """Go on within a band, for about `allowed` visits but not for long."""
        queues = np.empty((2, band.stop - band.first + 1), np.int32)
        queues[_ACTIVE, : len(start.active)] = start.active
        cursor = np.array([0, len(start.active), start.clock])
        work = _flow(
            self.arcs,
            self.capacity,
            self.excess,
            self.state,
            self.marks,
            queues,
            cursor,
            math.ceil(min(allowed, _WORK_PER_CALL)),
            band.first,
            band.stop,
        )
        head, tail, clock = cursor.tolist()
        places = head + np.arange((tail - head) % queues.shape[1])
        return _Search(queues[_ACTIVE].take(places, mode="wrap"), clock, work)


@inner_kernel
def _is_outside(p: Index, first: int, stop: int) -> bool:
    return p - uint64(first) >= uint64(stop - first)


@inner_kernel
def _degree(arcs: Arcs, p: Index) -> Index:
    if len(arcs.is_sparse):
        return np.int64(arcs.starts[p + uint64(1)] - arcs.starts[p])
    return len(arcs.steps)


@inner_kernel
def _follow(arcs: Arcs, p: Index, d: int) -> tuple[Index, Index, Index, Index]:
    """Return the head of arc `d` at `p`, the arc, its opposite, and that one's number there."""
    if len(arcs.is_sparse):
        arc = arcs.starts[p] + uint64(d)
        q = uint64(arcs.heads[arc])
        opposite = uint64(arcs.opposites[arc])
        return q, arc, opposite, np.int64(opposite - arcs.starts[q])
    q = p + uint64(arcs.steps[uint64(d)])
    back = len(arcs.steps) - 1 - d
    return q, uint64(d * arcs.n_slots) + p, uint64(back * arcs.n_slots) + q, back


@exact_kernel
def _plant(
    arcs: Arcs,
    capacity: Array,
    excess: Array,
    state: Array,
    active: Array,
    runs: Array,
    first: int,
    stop: int,
) -> int:
    """Root the trees at the sites with excess. List and count those where the source's can grow.

    The cut is found once the source's tree cannot grow, so the sink's roots start passive.
    """
    n_active = 0
    for run in range(len(runs)):
        for p in range(uint64(runs[run, 0]), uint64(runs[run, 1])):
            is_active = False
            if excess[p] > 0:
                for d in range(_degree(arcs, p)):
                    q, arc, _, _ = _follow(arcs, p, d)
                    if not _is_outside(q, first, stop):
                        is_active |= (excess[q] <= 0) & (capacity[arc] > 0)
            state[p, _TREE] = np.int8(excess[p] > 0) - np.int8(excess[p] < 0)
            state[p, _PARENT] = _ROOT
            state[p, _QUEUED] = is_active
            if is_active:
                active[uint64(n_active)] = p
                n_active += 1
    return n_active


@inner_kernel
def _next(queues: Array, place: int) -> int:
    return place + 1 if place + 1 < queues.shape[1] else 0


@inner_kernel
def _activate(state: Array, queues: Array, tail: int, p: Index) -> int:
    """Queue a site unless it is waiting already, and return the queue's new end."""
    if state[p, _QUEUED]:
        return tail
    state[p, _QUEUED] = True
    queues[_ACTIVE, uint64(tail)] = p
    return _next(queues, tail)


@exact_kernel
def _flow(
    arcs: Arcs,
    capacity: Array,
    excess: Array,
    state: Array,
    marks: Array,
    queues: Array,
    cursor: Array,
    budget: int,
    first: int,
    stop: int,
) -> int:
    """Grow, augment and adopt between slots `first` and `stop`.

    Return the number of sites that were visited, which is about `budget` at most.
    """
    head = cursor[_HEAD]
    tail = cursor[_TAIL]
    clock = cursor[_CLOCK]
    work = 0
    while head != tail and work < budget:
        work += 1
        p = uint64(queues[_ACTIVE, uint64(head)])
        tree = state[p, _TREE]
        bridge = -1
        if tree != _FREE:
            for d in range(_degree(arcs, p)):
                q, arc, opposite, back = _follow(arcs, p, d)
                if (
                    _is_outside(q, first, stop)
                    or capacity[arc if tree == _SOURCE else opposite] <= 0
                ):
                    continue
                if state[q, _TREE] == -tree:
                    bridge = d
                    break
                is_free = state[q, _TREE] == _FREE
                if is_free or (
                    marks[q, _TIME] <= marks[p, _TIME] and marks[q, _DEPTH] > marks[p, _DEPTH] + 1
                ):
                    state[q, _TREE] = tree
                    state[q, _PARENT] = back
                    marks[q, _TIME] = marks[p, _TIME]
                    marks[q, _DEPTH] = marks[p, _DEPTH] + 1
                    if is_free:
                        tail = _activate(state, queues, tail, q)
        if bridge < 0:
            state[p, _QUEUED] = False
            head = _next(queues, head)
            continue

        clock += 1
        if tree == _SINK:
            p, _, _, bridge = _follow(arcs, p, bridge)
        last_orphan, length = _augment(arcs, capacity, excess, state, queues, p, bridge)
        work += length
        first_orphan = 0
        while first_orphan != last_orphan:
            p = uint64(queues[_ORPHANS, uint64(first_orphan)])
            first_orphan = _next(queues, first_orphan)
            work += 1
            if _adopt(arcs, capacity, state, marks, p, clock, first, stop):
                continue
            tree = state[p, _TREE]
            state[p, _TREE] = _FREE
            for d in range(_degree(arcs, p)):
                q, arc, opposite, back = _follow(arcs, p, d)
                if _is_outside(q, first, stop) or state[q, _TREE] != tree:
                    continue
                if capacity[opposite if tree == _SOURCE else arc] > 0:
                    tail = _activate(state, queues, tail, q)
                if state[q, _PARENT] == back:
                    state[q, _PARENT] = _ORPHAN
                    queues[_ORPHANS, uint64(last_orphan)] = q
                    last_orphan = _next(queues, last_orphan)
    cursor[_HEAD] = head
    cursor[_TAIL] = tail
    cursor[_CLOCK] = clock
    return work


@exact_kernel
def _augment(
    arcs: Arcs,
    capacity: Array,
    excess: Array,
    state: Array,
    queues: Array,
    start: int,
    bridge: int,
) -> tuple[int, int]:
    """Saturate the path through an arc between the trees, and queue the orphans.

    Return their number, and the length of the path.
    """
    end, bridge_arc, bridge_opposite, _ = _follow(arcs, start, bridge)
    flow = capacity[bridge_arc]
    length = 0
    for tree in (_SOURCE, _SINK):
        p = start if tree == _SOURCE else end
        while state[p, _PARENT] != _ROOT:
            p, arc, opposite, _ = _follow(arcs, p, np.int64(state[p, _PARENT]))
            flow = min(flow, capacity[opposite if tree == _SOURCE else arc])
            length += 1
        flow = min(flow, abs(excess[p]))
    capacity[bridge_arc] -= flow
    capacity[bridge_opposite] += flow
    n_orphans = 0
    for tree in (_SOURCE, _SINK):
        p = start if tree == _SOURCE else end
        signed = flow if tree == _SOURCE else -flow
        is_root = False
        while not is_root:
            is_root = state[p, _PARENT] == _ROOT
            if is_root:
                parent = p
                excess[p] -= signed
                left = excess[p]
            else:
                parent, arc, opposite, _ = _follow(arcs, p, np.int64(state[p, _PARENT]))
                capacity[arc] += signed
                capacity[opposite] -= signed
                left = capacity[opposite if tree == _SOURCE else arc]
            if left == 0:
                state[p, _PARENT] = _ORPHAN
                queues[_ORPHANS, uint64(n_orphans)] = p
                n_orphans += 1
            p = parent
    return n_orphans, length


@inner_kernel
def _adopt(
    arcs: Arcs,
    capacity: Array,
    state: Array,
    marks: Array,
    p: Index,
    clock: int,
    first: int,
    stop: int,
) -> bool:
    """Give an orphan the neighbour nearest to a root as its parent, if any reaches one."""
    tree = state[p, _TREE]
    parent = -1
    least = 2**30
    for d in range(_degree(arcs, p)):
        q, arc, opposite, _ = _follow(arcs, p, d)
        if _is_outside(q, first, stop) or state[q, _TREE] != tree:
            continue
        if capacity[opposite if tree == _SOURCE else arc] <= 0:
            continue
        depth = 0
        at = q
        while marks[at, _TIME] != clock and state[at, _PARENT] >= 0:
            depth += 1
            at = _follow(arcs, at, np.int64(state[at, _PARENT]))[0]
        if state[at, _PARENT] == _ORPHAN:
            continue
        if marks[at, _TIME] != clock:
            marks[at, _TIME] = clock
            marks[at, _DEPTH] = 0
        depth += marks[at, _DEPTH]
        if depth < least:
            parent = d
            least = depth
        while marks[q, _TIME] != clock:
            marks[q, _TIME] = clock
            marks[q, _DEPTH] = depth
            depth -= 1
            q = _follow(arcs, q, np.int64(state[q, _PARENT]))[0]
    if parent >= 0:
        state[p, _PARENT] = parent
        marks[p, _TIME] = clock
        marks[p, _DEPTH] = least + 1
    return parent >= 0


@exact_kernel
def _switch(runs: Array, state: Array, labels: Array, label: int) -> int:
    n_switched = 0
    for run in range(len(runs)):
        for p in range(uint64(runs[run, 0]), uint64(runs[run, 1])):
            switches = state[p, _TREE] == _SOURCE
            old = labels[p]
            labels[p] = label if switches else old
            n_switched += switches
    return n_switched

"""The default beta, which allows for noise that neighbours share.

Beta must be strong enough to overrule the noise, and too weak to erase the structure. Both
bounds are measured against pilot labels, in the units of the evidence, so that scaling the
log-likelihood scales beta alike and leaves the labels as they were.
"""

import numpy as np

from .._compile import Array
from ..images._tiles import choose_tiles, join_tiles
from ._beta import Smoothing
from ._lattice import Field, Lattice
from ._pilot import Pilot
from ._potts import find_patches
from ._solvers import Effort, Solver
from ._tally import Tally, correlation_length, tally_labels

_ROUNDS = 5
_STRONGEST = 16  # evidence counts up to this many typical margins
# These three were fitted on the development cases of the regret benchmark.
_NOISE_FACTOR = 1.8
_STRUCTURE_FACTOR = 0.85
_ISLAND_POWER = 0.6
# Of a larger field an eighth is sampled, within these bounds.
_SAMPLE = 2**18, 2**21
_SCALE_SAMPLE = 2**15


def automatic(field: Field, solver: Solver, effort: Effort) -> Smoothing:
    lattice, scores, best = _sample(field)
    # Diagonal neighbours share the cost of a border with those along the axes.
    dilution = lattice.weights @ lattice.lengths / lattice.along_axes().weights.sum()
    lattice = lattice.along_axes()
    pilot = Pilot(lattice, len(scores))
    evidence, patches = scores.take(pilot.sites, axis=1), find_patches(lattice, best)[pilot.sites]
    unit = _typical_margin(evidence)
    if not unit:
        return Smoothing(0.0)
    evidence = np.maximum(evidence, -_STRONGEST * unit) / unit
    labels, residual = np.full(len(best), -1, np.int16), np.zeros(len(best), np.float32)
    beta = scale = 1 / pilot.n_axes
    for _ in range(_ROUNDS):
        labels[pilot.sites] = found = pilot.update(evidence, beta)
        tally = tally_labels(evidence, found, patches)
        residual[pilot.sites] = tally.residual
        scale = _calibrate(evidence, tally, scale)
        length = correlation_length(residual, labels, pilot.steps)
        # Noise makes islands, whereas what is cut off a surviving patch may be detail. The cue
        # fades as the noise gets broader, since that joins patches too.
        islands = tally.island_share ** (_ISLAND_POWER / length**2)
        noise = _NOISE_FACTOR * pilot.critical_beta * scale * length * islands
        structure = _STRUCTURE_FACTOR * _erasing_beta(
            tally.sums, lattice.borders(labels, len(scores))
        )
        beta = noise * structure / np.hypot(noise, structure) if structure else beta / 2
    return Smoothing(float(beta * unit / dilution), temperature=float(scale * length * unit))


def _sample(field: Field) -> tuple[Lattice, Array, Array]:
    lattice = field.lattice
    n_sites = int(np.clip(lattice.n_sites // 8, *_SAMPLE))
    if lattice.n_sites <= n_sites:
        return lattice, field.scores, field.best
    scores, valid = lattice.unframed(field.scores), lattice.unframed(lattice.valid)
    tiles = choose_tiles(scores == 0, valid, 64 if valid.ndim == 2 else 24, n_sites)
    lattice = lattice.geometry.lattice(join_tiles([valid[None, *tile] for tile in tiles], False)[0])
    joined = join_tiles([scores[:, *tile] for tile in tiles], 0)
    scores = np.array([lattice.framed(plane, 0) for plane in joined])
    return lattice, scores, scores.argmax(axis=0)


def _typical_margin(scores: Array) -> float:
    """Return the median lead of a site's best class over its second, where it has a finite one."""
    first, second = scores[0], np.full_like(scores[0], -np.inf)
    for row in scores[1:]:
        first, second = np.maximum(first, row), np.maximum(second, np.minimum(first, row))
    margins = second[(second < 0) & (second > -np.inf)]
    return -float(np.median(margins)) if len(margins) else 0.0


def _calibrate(evidence: Array, tally: Tally, scale: float) -> float:
    """Take a bounded Newton step to the temperature at which evidence predicts the pilot best."""
    step = len(tally.loss) // _SCALE_SAMPLE | 1
    evidence, sizes = np.ascontiguousarray(evidence[:, ::step]), tally.sizes
    proba = np.exp(np.maximum(evidence / np.float32(scale), -40)) * np.float32(sizes + 1)[:, None]
    proba /= proba.sum(axis=0)
    mean = (proba * evidence).sum(axis=0)
    slope = -(tally.loss[::step] + mean).sum(dtype=float)
    curvature = (proba * (evidence - mean) ** 2).sum(dtype=float)
    return float(scale * np.exp(-np.clip(slope * scale / (curvature + 1e-12), -0.7, 0.7)))


def _erasing_beta(sums: Array, contacts: Array) -> float:
    """Return the beta that would erase the weaker class at a typical border; 0 without any."""
    if not contacts.any():
        return 0.0
    lead = sums.diagonal()[:, None] - sums
    strength = (lead * contacts).sum(axis=1) / contacts.sum(axis=1).clip(1) ** 2
    weaker = np.log(np.minimum.outer(strength, strength).clip(0.01))
    return float(np.exp(np.average(weaker, weights=contacts)))

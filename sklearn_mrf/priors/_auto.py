"""The default smoothing, from a model of the noise in the scores. docs/beta.md derives it.

Quick *pilot* labels tell how the scores vary inside regions and how often regions meet. That
gives a beta, which gives better labels, and so on for a few rounds. A *bond* is beta times the
weight of a typical pair.
"""

from typing import NamedTuple

import numpy as np

from .._compile import Array
from ..field import TRWS, Energy, Solver, Stopping, critical_beta
from ._noise import Borders, Evidence, Noise
from ._sample import Sample, draw_sample
from ._smoothing import Smoothing

_ROUNDS = 4
# A bond that differs from the pilot's by less than this share would give about the same labels.
_SETTLED = 0.05
# Unless its last sweep still changed more than this share of them.
_AT_REST = 0.005
# Where more of two classes' sites than this are overruled, that is noise and not true dots.
_PREVALENT = 0.03
# The least bond, in margins. It settles the sites without evidence, and hardly any other.
_TIE_BREAKER = 1e-3
# A temperature, a length or a persistence is clearly above 1 if it is above this.
_CLEARLY = 1.2


class Constants(NamedTuple):
    """The numbers that the model leaves open. `benchmarks/fit_beta.py` fits them."""

    odds_factor: float = 0.8  # 1 for a chain; a lattice's loops pass each pull on more than once
    deviation_factor: float = 1.15  # the deviations of faint noise that a bond must match
    erasing_factor: float = 0.6  # how near a bond may come to erasing the weaker class
    least_specks: float = 0.05  # with a smaller share of specks, doubt in the scores fades
    least_steps: float = 0.14  # scores with fewer borders that are steps are smooth already,
    least_mended: float = 0.5  # if a gentle bond also mends fewer of their expected errors
    order: float = 1.3  # the strongest coupling for probabilities, over the critical one


class Pilot(NamedTuple):
    """What was measured against the labels of one bond."""

    bond: float
    noise: Noise
    borders: Borders


class NoiseModel(NamedTuple):
    """All that the bond depends on."""

    temperature: float  # at which one site's scores are log-likelihoods
    length: float  # over which their noise is shared
    deviation: float  # of the lead
    log_odds: float  # of a neighbour's class


def automatic(energy: Energy, solver: Solver, stopping: Stopping) -> Smoothing:
    return estimate_on(draw_sample(energy), Constants())


def largest_beta(energy: Energy, labels: Array) -> float:
    """Return the most that the rule would allow if it believed these `labels` (n_sites,)."""
    total_weight, _ = energy.graph.count_pairs(energy.graph.valid)
    if energy.n_classes == 1 or total_weight == 0:
        return np.inf
    evidence = Evidence(energy.graph, energy.graph.gather(energy.scores))
    if evidence.margin == 0:
        return np.inf
    _, borders = evidence.measure(labels)
    return Constants().erasing_factor * borders.erasing_bond / evidence.pair_weight


def estimate_on(sample: Sample, constants: Constants) -> Smoothing:
    """Return the smoothing for the field that `sample` was drawn from."""
    n_classes = len(sample.scores)
    total_weight, _ = sample.graph.count_pairs(sample.graph.valid)
    if n_classes == 1 or total_weight == 0:
        return Smoothing(0.0)
    evidence = Evidence(sample.graph, sample.scores)
    if evidence.margin == 0:
        return Smoothing(sample.graph.critical_beta(n_classes))

    gentle, pilot, model = _run_pilots(evidence, constants)
    largest_bond = constants.erasing_factor * pilot.borders.erasing_bond
    # Regions that a pilot makes of pure noise gain about what their borders cost, and no more.
    support = min(1.0, largest_bond / pilot.bond)
    model, sure_log_odds = _check_against_moments(evidence, model, is_supported=support == 1)
    bond = min(_find_bond(model, evidence.n_axes, constants), largest_bond)
    fading = _find_fading(evidence, gentle.noise, pilot.borders, constants)
    bond = max(fading * bond, _TIE_BREAKER * evidence.margin)
    coupling = _find_coupling(pilot.borders, sure_log_odds, evidence.n_axes, constants)
    # A pilot without support overstates the regions' size, and with it the temperature.
    coupling *= max(support**0.5, 1 / _CLEARLY)
    # Scores that are too sure of themselves, with noise that is shared, are wrong over whole
    # regions. A field would only make them surer there.
    doubt = min(model.temperature, model.length**evidence.n_axes)
    weight = evidence.pair_weight * sample.dilution
    return Smoothing(
        beta=bond / weight,
        temperature=max(1.0, support * model.temperature) * model.length,
        coupling=coupling / weight,
        field_share=fading / doubt if pilot.noise.overruled else 0.0,
    )


def _run_pilots(evidence: Evidence, constants: Constants) -> tuple[Pilot, Pilot, NoiseModel]:
    """Alternate between labels and the bond that they call for.

    Return the gentlest pilot, the last one, and the model that it gives.
    """
    passing = TRWS(evidence.graph, len(evidence.relative_scores))

    def run(bond: float, n_sweeps: int = 1) -> Pilot:
        beta = bond / evidence.pair_weight / evidence.margin
        for _ in range(n_sweeps):
            labels = passing.update(evidence.relative_scores, beta)
        return Pilot(bond, *evidence.measure(labels))

    # At a typical margin, the first would erase a line, and the second erases only specks.
    line_bond = evidence.margin / max(2 * evidence.n_axes - 2, 1)
    speck_bond = evidence.margin / max(2 * evidence.n_axes - 1.5, 1)
    gentle = run(min(speck_bond, critical_beta(2, 2 * evidence.n_axes)))
    pilot = run(speck_bond, n_sweeps=2)
    # What varies in the regions of a photograph is shading and detail, which make few specks.
    noisiness = min(1.0, pilot.noise.overruled / constants.least_specks) ** 4
    if pilot.noise.prevalence <= _PREVALENT:
        # The specks may be true dots, so those that score clearly are believed.
        pilot = gentle
    elif _fit_model(evidence, pilot, noisiness).temperature > _CLEARLY:
        # The scores are too sure, and a weak pilot would hide by how much. If no site is in doubt
        # they may be clean instead, so the pilot stops short of erasing lines.
        pilot = run(2 * speck_bond if gentle.noise.overruled else 0.95 * line_bond)
    for _ in range(_ROUNDS):
        bond = _find_bond(_fit_model(evidence, pilot, noisiness), evidence.n_axes, constants)
        bond = max(bond, _TIE_BREAKER * evidence.margin)
        if abs(bond - pilot.bond) < _SETTLED * bond and passing.moved < _AT_REST:
            break
        pilot = run(bond)
    return gentle, pilot, _fit_model(evidence, pilot, noisiness)


def _fit_model(evidence: Evidence, pilot: Pilot, noisiness: float) -> NoiseModel:
    """As `noisiness` falls from 1 to 0, the scores are taken as true and independent."""
    noise = pilot.noise
    temperature = 1.0
    if noise.mean > 0:
        # A normal log-likelihood ratio has twice its mean for its variance.
        temperature = max(temperature, noise.deviation**2 / (2 * noise.mean)) ** noisiness
    if noise.prevalence > _PREVALENT:
        # Hard labels with flips are far from normal, but their errors can be counted.
        temperature = max(temperature, evidence.temperature_for(noise.overruled))
    return NoiseModel(temperature, noise.length**noisiness, noise.deviation, pilot.borders.log_odds)


def _find_bond(model: NoiseModel, n_axes: float, constants: Constants) -> float:
    """Return the bond for blocks of `length` sites a side, times `length`.

    Such blocks have independent noise, and differ `length` times as often as sites do.
    """
    # Larger blocks than this would be as wide as the regions, and the bond would fall again.
    length = max(1.0, min(model.length, np.exp(model.log_odds - 1)))
    block_log_odds = model.log_odds - np.log(length)
    bond = constants.odds_factor * model.temperature * block_log_odds / max(n_axes, 1)
    if n_axes > 1:
        # Faint noise cannot pay for an island once a bond is about its deviation. More only erases.
        bond = min(bond, constants.deviation_factor * model.deviation / (n_axes - 1))
    return float(length * bond)


def _check_against_moments(
    evidence: Evidence, model: NoiseModel, is_supported: bool
) -> tuple[NoiseModel, float]:
    """Return the model, corrected if need be, and the log odds that probabilities may rely on.

    On faint evidence a pilot merges fine structure into large regions, and takes what it lost for
    noise. The covariance of neighbours needs no labels, and bounds how large the regions can be.
    """
    persistence, error = evidence.persistence(model.temperature)
    is_implausible = max(persistence, 0) + 2 * error > _CLEARLY and model.length < _CLEARLY
    if is_implausible and not is_supported and model.temperature > 1:
        model = model._replace(temperature=1.0)
        persistence, error = evidence.persistence(1.0)

    def log_odds_within(bound: float) -> float:
        if bound >= 1:
            return model.log_odds
        odds = 1 + len(evidence.relative_scores) * max(bound, 0) / (1 - bound)
        return min(model.log_odds, float(np.log(odds)))

    # Smoothing evidence that tells nothing does no harm. Being sure of the result would.
    at_most = log_odds_within(_CLEARLY**0.5 * persistence + 2 * error)
    at_least = log_odds_within(persistence - 2 * error)
    return model._replace(log_odds=at_most), at_most if is_supported and error < 1 else at_least


def _find_fading(evidence: Evidence, noise: Noise, borders: Borders, constants: Constants) -> float:
    """Return 1, or less for scores that are smooth already.

    A classifier that has seen each site's surroundings gives such scores. Their borders are
    ramps, and a gentle prior mends few of the errors that they expect.
    """
    by_steps = borders.step_share / constants.least_steps
    mended = noise.overruled / max(evidence.expected_error(), float(np.finfo(float).eps))
    by_mending = mended / constants.least_mended
    return float(min(1.0, max(by_steps, by_mending)) ** 4)


def _find_coupling(borders: Borders, log_odds: float, n_axes: float, constants: Constants) -> float:
    """Return the bond for probabilities.

    For scattered labels it is their log odds, as on a tree. It levels off a little above the
    critical bond, since a stronger one leaves no doubt about where a border lies. Blurred borders
    leave more.
    """
    on_tree = max(log_odds, 0) * min(1, 2 / n_axes) * np.clip(borders.sharpness, 0, 1) ** 2
    strongest = constants.order * critical_beta(round(1 + borders.n_rivals), 2 * n_axes)
    return float(strongest * np.tanh(on_tree / strongest))

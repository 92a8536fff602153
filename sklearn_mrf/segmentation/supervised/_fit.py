"""Fitting with labels. Those that are held back choose the emission and the prior."""

import numpy as np

from ..._parameters import is_auto
from ...emissions import CategoricalEmission, GaussianEmission
from .._settings import Settings
from ..labelling import learn_intensities
from ..training import Options, Trained, Training
from ._shading import with_shading
from ._traits import Traits, find_traits
from ._trials import Candidate, Trials, are_examples, labelled_images

_GOOD_ENOUGH = 0.98  # a mean IoU at which no further emission is tried


def fit_with_labels(training: Training, options: Options, settings: Settings) -> Trained:
    """Choose whatever is "auto", and fit the emission to an even sample of each class's sites."""
    training = _with_intensities(training._replace(kept={}), options, settings)
    traits = find_traits(map(training.load, labelled_images(training)))
    choices = [options.emission]
    if is_auto(options.emission) and not settings.is_textbook and options.shading is not True:
        choices = _rivals(training, traits)
    trials = Trials(training, options, settings, traits, choices)

    best = trials.judge(choices[0])
    tried = {choices[0]: best} if trials.is_contest else {}
    for choice in choices[1:]:
        if _is_settled(best, traits):
            break
        to_beat = _score_to_beat(best, choice, traits)
        if trials.ceiling(choice) <= to_beat:
            continue
        rival = tried[choice] = trials.judge(choice)
        if rival.trial is not None and rival.trial.score > to_beat:
            best = rival

    best.sample.fit(best.model.emission)
    model = best.model._replace(prior=trials.final_prior(best))
    model = with_shading(model, training, options.shading)
    scores = {str(name): each.trial.score for name, each in tried.items() if each.trial}
    sizes = np.bincount(best.sample.y, minlength=model.n_classes)
    return Trained(model, sizes, held_back_scores=scores if trials.is_contest else None)


def _with_intensities(training: Training, options: Options, settings: Settings) -> Training:
    """Return the training set with a reader that evens out gains, and knows the range."""
    choice = options.emission
    if choice == "categorical" or isinstance(choice, CategoricalEmission):  # codes have no size
        return training
    with_gain = bool(options.shading) and not settings.is_textbook and len(training.items) > 1
    examples = (training.load(index)[:2] for index in range(len(training.items)))
    intensities = learn_intensities(examples, len(training.classes), with_gain)
    reader = training.reader._replace(intensities=intensities)
    kept = {
        index: example._replace(image=reader.at_trained_gain(example.image))
        for index, example in (training.kept or {}).items()
    }
    return training._replace(reader=reader, kept=kept)


def _rivals(training: Training, traits: Traits) -> list[object]:
    """Return the emissions to try. In doubt, the earlier one wins."""
    texture = ["texture"] if training.reader.ndim == 2 and not traits.is_white else []
    if traits.has_borders:
        return ["gaussian", "context", *texture]
    # Texture places the borders that the labels do not show. Context has to guess them, and cannot
    # if it has never seen two classes in one image.
    context = [] if are_examples(training) else ["context"]
    return ["gaussian", *texture, *context]


def _is_settled(best: Candidate, traits: Traits) -> bool:
    if best.trial is None:  # too few labels to judge by
        return True
    # Independent noise over regions is just what Gaussians in a Potts field describe.
    return best.trial.score >= _GOOD_ENOUGH or (traits.is_white and best.is_mended)


def _score_to_beat(best: Candidate, rival: object, traits: Traits) -> float:
    """Held-back scores are noisy, so a rival has to mend a share of what a fitting model misses."""
    assert best.trial is not None
    if not isinstance(best.model.emission, GaussianEmission):
        share = 1 / 4
    elif traits.is_white or best.is_mended:
        share = 1 / 2
    elif rival == "context":
        # It gains from the labels that its folds lack, and Gaussians hardly do. Where even they
        # score low, the labels are too few for that.
        share = -best.trial.score / 4
    else:
        share = 0
    return best.trial.score + share * (1 - best.trial.score)

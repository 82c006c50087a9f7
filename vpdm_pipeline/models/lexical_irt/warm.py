"""A warm fit of a large log, which reads the new answers and leaves the curves, variances and memory as they are.

The new answers move the ease of their words and items, and the traits of their learners. To both, the old answers are
a Gaussian prior. That is exact enough only where they are many, so a learner with few is smoothed over all again.
"""

from dataclasses import replace

import numpy as np

from ..protocol import Inputs, Rows, Update
from ..renumbering import carried, keeps_ids, with_spare
from .config import START_VARIANCE
from .history import History, places_within, shuffled
from .level.evidence import ItemEvidence
from .level.formats import first_formats
from .level.inference import Likelihood, learners_of, smooth_further
from .level.items import Formats, Items, Words
from .level.learners import Learners
from .level.size import Scale
from .memory.network import Memory
from .memory.traces import question_keys
from .posterior import Posterior

FEW_OLD = 10  # times the new answers


def carried_items(
    posterior: Posterior, evidence: ItemEvidence, inputs: Inputs, update: Update
) -> tuple[Items, ItemEvidence]:
    """Under tonight's ids. A new word starts from its features, and a new format from the priors."""
    assert inputs.words is not None
    items, word, format_, n_formats = posterior.items, update.word, update.format, inputs.n_formats
    first = vars(first_formats(n_formats))
    formats = {name: carried(old.T, first[name].T, format_).T for name, old in vars(items.formats).items()}
    old, items = items.words, replace(items, formats=Formats(**formats))
    fresh = items.describe(inputs.words.features)
    word_ease = carried(evidence.word_ease, fresh.ease.copy(), word)
    learnt = {
        name: carried(values[: len(word)], getattr(fresh, name).copy(), *[word, format_][: values.ndim])
        for name, values in old.columns().items()
    }
    words = Words(**learnt | {"log_rank": fresh.log_rank, "counted": inputs.words.counted})
    information = carried(evidence.information, np.zeros((n_formats, len(words))), format_, word)
    item_variance = carried(evidence.item_variance, np.full(n_formats, START_VARIANCE["item"]), format_)
    return replace(items, words=words), ItemEvidence(information, word_ease, item_variance, evidence.variances)


def absorbed(
    posterior: Posterior, evidence: ItemEvidence, inputs: Inputs, update: Update, seed: int
) -> tuple[Posterior, ItemEvidence]:
    assert inputs.words is not None
    (items, evidence), skills = carried_items(posterior, evidence, inputs, update), posterior.skills
    learners, memory, clock = (
        _carried_learners(posterior, inputs, update),
        _carried_memory(posterior, update),
        posterior.clock,
    )
    if len(update.added):
        new = _history_of(update.added, learners.history, posterior, seed)
        history, places = learners.history.extended(new)
        active = np.flatnonzero(np.diff(new.start))
        known, new = replace(learners, history=new).take(active), new.take(active)
        likelihood = Likelihood.at(items, history, places)
        logit = smooth_further(items, skills, known, new, likelihood).logits(effect=True)
        items, evidence = evidence.absorb(items, new.word, new.format, likelihood, logit)
        likelihood = replace(likelihood, ease=items.ease(new.word, new.format), gain=items.words.gain(new.word))
        smoothed = smooth_further(items, skills, known, new, likelihood)
        learners.mean[active], learners.covariance[active] = smoothed.latest()
        history.record(places, smoothed.chances())

        few = active[history.sizes(active) <= (FEW_OLD + 1) * np.diff(new.start)]
        again = learners_of(items, skills, learners.population, history.take(few))
        learners.mean[few], learners.covariance[few] = again.mean[:-1], again.covariance[:-1]
        history.columns["residual"][history.places_of(few)] = again.history.columns["residual"]
        learners = replace(learners, span=np.r_[history.span(), [[0, 0]]], history=history)
        clock = replace(clock, end=max(clock.end, int(new.time.max()) + 1))
    scale = Scale.of(items, inputs.words, skills.reference, posterior.scale.shared_order)
    return Posterior(items, skills, learners, clock, scale, inputs.n_words, memory), evidence


def _carried_learners(posterior: Posterior, inputs: Inputs, update: Update) -> Learners:
    """Those that were only admitted come after the fit's own, and are left out."""
    old, n = posterior.learners, inputs.n_learners
    own, ids = np.r_[np.arange(len(update.learner)), -1], with_spare(update.learner, n)
    traits = [carried(each[own], each[[-1] * (n + 1)], ids) for each in (old.mean, old.covariance, old.span)]
    start = old.history.start[: len(own)]
    columns = {name: values[: start[-1]] for name, values in old.history.columns.items()}
    for name, new_ids, count in (("word", update.word, inputs.n_words), ("format", update.format, inputs.n_formats)):
        kind = np.min_scalar_type(count)
        columns[name] = (
            columns[name].astype(kind, copy=False) if keeps_ids(new_ids) else new_ids.astype(kind)[columns[name]]
        )
    sizes = carried(np.diff(start), np.zeros(n, dtype=np.int64), update.learner)
    return Learners(traits[0], traits[1], traits[2], History(np.r_[0, sizes.cumsum()], columns))


def _carried_memory(posterior: Posterior, update: Update) -> Memory:
    """The key of a question holds its word's id, which only the answers tell."""
    memory, history = posterior.memory, posterior.learners.history
    if keeps_ids(update.word):
        return memory
    words, questions = update.word[memory.words], np.full(len(memory.questions), -1)
    for _, block in history.take(np.arange(len(update.learner))).blocks() if len(questions) else ():
        question = block.columns["question"]
        keys = question_keys(block.word, question)
        places = np.searchsorted(memory.questions, keys).clip(max=len(questions) - 1)
        found = memory.questions[places] == keys
        questions[places[found]] = question_keys(update.word[block.word[found]], question[found])
    weights, kept = dict(memory.weights), {}
    for name, keys in (("word", words), ("question", questions)):
        order = np.argsort(keys)[np.count_nonzero(keys < 0) :]
        kept[name], weights[name] = keys[order], weights[name][np.r_[0, order + 1]]
    return replace(memory, weights=weights, words=kept["word"], questions=kept["question"])


def _history_of(added: Rows, old: History, posterior: Posterior, seed: int) -> History:
    """In a log without times, they come after the learner's old answers, in a random order."""
    clock, columns = posterior.clock, posterior.memory.columns
    if clock.timed:
        return History.of(added, clock.ticks(added.time, np.array(clock.start)), old.n_learners, columns)
    added = shuffled(added, seed)
    ticks = 1 + old.sizes(added.learner) + places_within(added.learner)
    return History.of(added, ticks.astype(np.uint32), old.n_learners, columns)

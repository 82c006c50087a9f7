"""The chance that one learner knows some words, by the same rule as their size. Coverage and the bands use it."""

import numpy as np

from .glossary import Glossary
from .group import Group


def lemmas_shown(group: Group, glossary: Glossary) -> dict[str, tuple[float, int]]:
    """On a course: for each lemma met, the mean chance of its forms, and one's id. A form last missed has none."""
    forms = dict[str, list[tuple[float, int]]]()
    for chance, word in zip(group.snapshot.chance_of_met(), group.snapshot.met.word, strict=True):
        forms.setdefault(glossary.lemma(group.words[word]), []).append((chance, word))
    return {lemma: (sum(chance for chance, _ in each) / len(each), each[0][1]) for lemma, each in forms.items()}


def chances_shown(group: Group, glossary: Glossary, words: np.ndarray) -> np.ndarray:
    if not group.design.is_course:
        return group.snapshot.chance_counted(words)
    shown = lemmas_shown(group, glossary)
    return np.array([shown.get(glossary.lemma(group.words[word]), (0.0,))[0] for word in words])


def phrases_shown(group: Group, glossary: Glossary) -> dict[tuple[str, ...], float]:
    """The chance of each phrase that was met, by the lemmas of its words."""
    words = [group.words[word] for word in group.snapshot.met.word]
    parts = [(at, glossary.parts(word)) for at, word in enumerate(words) if not word.isalpha()]
    phrases = [(at, each) for at, both in parts for each in both if len(both[0]) > 1]
    chances = group.snapshot.chance_of_met() if phrases else np.zeros(0)
    return {tuple(map(glossary.lemma, phrase)): float(chances[at]) for at, phrase in phrases}

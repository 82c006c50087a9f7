"""What the requests give. At run time these are plain dicts; docs/diagnosis.md explains each field."""

from typing import NotRequired, TypedDict


class Source(TypedDict):
    model: str
    version: str | None
    warning: NotRequired[str]


class VocabularySize(TypedDict):
    estimate: int
    low: int
    high: int
    unit: str
    ceiling: int
    supported: bool


class WordChance(TypedDict):
    word: str
    chance: float


class WeakWord(WordChance):
    answers: int
    correct: int


class WordsMet(TypedDict):
    count: int
    known: int


class Diagnosis(Source):
    learner: str | None
    vocabulary_size: VocabularySize
    words_met: WordsMet
    skills: dict[str, float]
    weakest_words: list[WeakWord]
    known: bool
    answers: int
    basis: str


class Advice(WordChance):
    reason: str


class Recommendation(Advice, Source):
    pass


class Review(WordChance, Source):
    due: str | None
    due_supported: bool
    last_met: str | None


class UnknownWord(WordChance):
    count: int


class TextCoverage(TypedDict):
    coverage: float
    running_words: int
    names_and_numbers: int
    reaches_95: bool
    reaches_98: bool
    unknown_words: list[UnknownWord]
    learn_for_95: list[str]
    learn_for_98: list[str]


class Coverage(TextCoverage, Source):
    pass


class Question(TypedDict):
    word: str | None
    format: str | None
    vocabulary_size: VocabularySize
    stop: bool


class NextQuestion(Question, Source):
    pass

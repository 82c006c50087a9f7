"""What the requests give. At run time these are plain dicts; docs/diagnosis.md explains each field."""

from typing import NotRequired

from typing_extensions import TypedDict  # which pydantic needs before Python 3.12


class Signature(TypedDict):
    model: str
    version: str | None
    trained_through: str | None
    warning: NotRequired[str]


class Caveat(TypedDict):
    supported: bool
    reason: str | None
    bound: str | None


class VocabularySize(Caveat):
    estimate: int
    low: int
    high: int
    unit: str
    ceiling: int


class WordChance(TypedDict):
    word: str
    chance: float


class WeakWord(WordChance):
    answers: int
    correct: int


class WordsMet(TypedDict):
    count: int
    known: int


class SkillEvidence(TypedDict):
    correct: int
    typical_correct: int
    low: float
    high: float
    standing: float
    standing_low: float
    standing_high: float
    verdict: str


class SkillReport(TypedDict):
    skills: dict[str, float]
    skill_answers: dict[str, int]
    skill_evidence: dict[str, SkillEvidence]
    weakest_skill: str | None
    strongest_skill: str | None


class LevelShare(TypedDict):
    level: str
    words: int
    share_known: float | None
    low: float | None
    high: float | None
    supported: bool


class Diagnosis(SkillReport, Signature):
    learner: str | None
    as_of: str | None
    vocabulary_size: VocabularySize
    words_met: WordsMet
    unit: str | None
    levels: list[LevelShare]
    weakest_words: list[WeakWord]
    known: bool
    answers: int
    basis: str


class Advice(WordChance):
    reason: str


class Recommendation(Advice, Signature):
    pass


class Review(WordChance, Signature):
    due: str | None
    due_supported: bool
    last_met: str | None
    missed: bool
    as_of: str | None
    format: str
    is_due: bool
    answers: int
    correct: int


class Exercise(TypedDict):
    word: str
    format: str
    kind: str
    chance: float
    reason: str


class SessionItem(Exercise, Signature):
    pass


class WorkloadDay(Signature):
    day: str | None
    reviews: float


class Pupil(TypedDict):
    learner: str
    standing: float | None
    standing_low: float | None
    standing_high: float | None
    behind: bool
    answers: int
    correct: int
    typical_correct: int
    words_met: int
    words_known: int
    growth: int | None
    last_answer: str | None
    stopped: bool


class WordToTeach(TypedDict):
    word: str
    missed_by: int
    met_by: int
    still_missed_by: int
    share_correct: float
    others_share_correct: float | None


class ClassPoint(TypedDict):
    time: str
    words_met: float
    words_known: float


class ClassState(TypedDict):
    as_of: str | None
    learners: list[Pupil]
    words: list[WordToTeach]
    over_time: list[ClassPoint]
    unknown: list[str]


class ClassReport(ClassState, Signature):
    pass


class UnknownWord(WordChance):
    count: int


class TextCoverage(Caveat):
    coverage: float
    running_words: int
    names_and_numbers: int
    reaches_95: bool
    reaches_98: bool
    unknown_words: list[UnknownWord]
    learn_for_95: list[str]
    learn_for_98: list[str]


class Coverage(TextCoverage, Signature):
    pass


class Question(TypedDict):
    word: str | None
    format: str | None
    vocabulary_size: VocabularySize
    stop: bool


class NextQuestion(Question, Signature):
    pass


class Prediction(Signature):
    learner: str | None
    word: str
    format: str
    timestamp: NotRequired[str | None]
    question: NotRequired[str | None]
    probability: float
    learner_seen: bool
    word_seen: bool


class WordDifficulty(Signature):
    word: str
    difficulty: float
    estimated_rank: int
    difficulty_sd: NotRequired[float]
    expected_difficulty: NotRequired[float]
    word_seen: bool
    rank: NotRequired[int]
    listed: bool
    unit: str


class ProgressPoint(Caveat, Signature):
    """With a further number, `skill_NAME`, for each skill."""

    time: str | None
    vocabulary_size: int
    low: int
    high: int
    unit: str
    words_met: int
    words_known: int

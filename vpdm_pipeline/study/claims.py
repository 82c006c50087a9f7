"""The claims of Ma et al. 2023 as differences in AUC, and whether they hold on the study's data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .plan import ALPHAS, BASELINES, SKILL_VARIANTS, VARIANTS, WORD_VARIANTS, Cell, Form
from .results import Estimate, Results

ALIKE = 0.005  # AUCs within this of each other are "comparable"
NEGLIGIBLE = 0.001  # the paper's tables would not show a smaller gain
HOLDS, BARELY, FAILS, UNCLEAR = "holds", "holds barely", "does not hold", "not shown"


@dataclass(frozen=True)
class Claim:
    """`paper` is the same difference from the paper's tables, where they give it. `alike` claims that there is none."""

    text: str
    measure: str
    difference: Estimate
    paper: float | None = None
    alike: bool = False

    @property
    def verdict(self) -> str:
        value, low, high = self.difference.with_interval
        if self.alike:
            return HOLDS if max(-low, high) < ALIKE else FAILS if max(low, -high) > ALIKE else UNCLEAR
        if low > 0:
            return HOLDS if value >= NEGLIGIBLE else BARELY
        return FAILS if high < 0 else UNCLEAR


def claims(results: Results) -> list[Claim]:
    """Those whose cells were fitted."""
    parts = (_of_models, _of_formats, _of_adjustments, _of_alpha)
    return [claim for part in parts for claim in part(_Judge(results))]


@dataclass(frozen=True)
class _Judge:
    results: Results

    def ranked(self, cells: Sequence[Cell]) -> list[Cell]:
        """Those that were fitted, the best first."""
        fitted = [cell for cell in cells if cell in self.results]
        return sorted(fitted, key=lambda cell: -self.results.estimate(cell).value)

    def claim(
        self,
        text: str,
        above: Sequence[Cell],
        below: Sequence[Cell],
        paper: float | None = None,
        measure: str | None = None,
        alike: bool = False,
        names: Sequence[Cell] = (),
    ) -> Iterator[Claim]:
        """That the mean of the cells `above` exceeds that of those `below`, if all the models that it names ran."""
        above, below = self.ranked(above), self.ranked(below)
        if above and below and above != below and all(cell in self.results for cell in names):
            high, low = (Estimate.mean(map(self.results.estimate, cells)) for cells in (above, below))
            yield Claim(text, measure or f"{above[0].model} less {below[0].model}", high - low, paper, alike)


def _of_models(judge: _Judge) -> Iterator[Claim]:
    variants, baselines = (judge.ranked([*map(Cell, names)]) for names in (VARIANTS, BASELINES))
    words, skills = (judge.ranked([*map(Cell, names)]) for names in (WORD_VARIANTS, SKILL_VARIANTS))
    classical = [cell for cell in baselines if cell.model != "ncd"]
    yield from judge.claim("The best VPDM variant beats every baseline", variants[:1], baselines[:1], 0.008)
    yield from judge.claim("Every VPDM variant beats every baseline", variants[-1:], baselines[:1], 0.002)
    yield from judge.claim("NCD beats the other baselines", [Cell("ncd")], classical[:1], 0.003)
    measure = "mean of the skill variants less mean of the word-level ones"
    yield from judge.claim("Skills are better concepts than words", skills, words, 0.006, measure)
    text = "Word, subword and semantic concepts are comparable"
    yield from judge.claim(text, words[:1], words[-1:], 0, alike=True, names=[*map(Cell, WORD_VARIANTS)])


def _of_formats(judge: _Judge) -> Iterator[Claim]:
    formats = judge.results.formats
    for format_ in formats:
        variants, baselines = (
            judge.ranked([Cell(model, format_) for model in names]) for names in (WORD_VARIANTS, BASELINES)
        )
        yield from judge.claim(f"VPDM beats every baseline on {format_} alone", variants[:1], baselines[:1])
    if by_format := judge.ranked([Cell("vpdm_word", format_) for format_ in formats]):
        measure = f"vpdm_word on {by_format[0].format} less on {by_format[-1].format}"
        yield from judge.claim(
            "The format affects how well answers are predicted", by_format[:1], by_format[-1:], 0.030, measure
        )


def _of_adjustments(judge: _Judge) -> Iterator[Claim]:
    both = [Cell(model) for model in VARIANTS]
    guess, none = [replace(c, adjustment="guess") for c in both], [replace(c, adjustment="none") for c in both]
    yield from judge.claim("Guessing improves VPDM", guess, none, 0.039, "guess less none, mean of the variants")
    measure = "guess and slip less guess, mean of the variants"
    yield from judge.claim("Slipping improves it further", both, guess, 0.002, measure)
    literal = [[replace(cell, form="literal") for cell in cells] for cells in (both, none)]
    measure = "guess and slip less none, mean of the variants"
    yield from judge.claim("Guess and slip improve the literal form", literal[0], literal[1], 0.041, measure)

    measure = "mean of vpdm_subword and vpdm_semantic less vpdm_word"
    for form, words in _forms(none[: len(WORD_VARIANTS)]):
        text = f"Without adjustment, related words help ({form} form)"
        yield from judge.claim(text, words[1:], words[:1], 0.028, measure, names=words)
    typed = [[Cell(model, format_, "none") for format_ in judge.results.spelling_formats] for model in WORD_VARIANTS]
    text = "Without adjustment, related words help where the word is typed"
    measure = f"{measure}, on {' and '.join(judge.results.spelling_formats)}"
    yield from judge.claim(text, typed[1] + typed[2], typed[0], 0.071, measure, names=typed[0] + typed[1] + typed[2])


def _of_alpha(judge: _Judge) -> Iterator[Claim]:
    sweep = [Cell("vpdm_semantic", alpha=alpha) for alpha in ALPHAS]
    if ranked := judge.ranked(sweep):
        measure = f"the best alpha, {ranked[0].alpha:g}, less the worst, {ranked[-1].alpha:g}"
        yield from judge.claim(
            "With adjustment, alpha hardly matters", ranked[:1], ranked[-1:], None, measure, alike=True
        )
    for form, cells in _forms([replace(cell, adjustment="none") for cell in sweep]):
        text = f"Without adjustment, a lower alpha is better ({form} form)"
        yield from judge.claim(text, cells[:1], cells[-1:], None, "alpha 0 less alpha 1")


def _forms(cells: list[Cell]) -> list[tuple[Form, list[Cell]]]:
    return [("default", cells), ("literal", [replace(cell, form="literal") for cell in cells])]

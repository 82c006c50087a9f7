"""The Q-matrix whose concepts are the language skills that each format needs."""

from collections.abc import Mapping, Sequence

from ..errors import VpdmError
from ..logs.cells import DEFAULT_FORMAT, format_key
from .builders import q_from_names
from .qmatrix import QMatrix

RECOGNITION = "recognition"
SKILLS = (RECOGNITION, "listening", "spelling", "reading")

KNOWN_FORMATS: Mapping[str, Sequence[str]] = {
    DEFAULT_FORMAT: (RECOGNITION,),
    # Ma et al. 2023, Table 2
    "F1": (RECOGNITION,),
    "F2": (RECOGNITION,),
    "F3": (RECOGNITION, "listening"),
    "F4": (RECOGNITION, "spelling"),
    "F5": ("reading",),
    # Duolingo
    "reverse_tap": (RECOGNITION,),
    "reverse_translate": (RECOGNITION, "spelling"),
    "listen": (RECOGNITION, "listening", "spelling"),
}


def skill_q(formats: Sequence[str], skills: Mapping[str, Sequence[str]]) -> QMatrix:
    """`skills` adds to the known formats and overrides them. A format in neither is a skill of its own."""
    table = _table(skills)
    rows = [table.get(format_key(format_)) or [_skill(format_)] for format_ in formats]
    needed = {skill for row in rows for skill in row}
    concepts = [skill for skill in SKILLS if skill in needed] + sorted(needed.difference(SKILLS))
    return q_from_names("format", concepts, rows)


def unlisted_formats(formats: Sequence[str], skills: Mapping[str, Sequence[str]]) -> list[str]:
    table = _table(skills)
    return [format_ for format_ in formats if format_key(format_) not in table]


def _table(skills: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    for format_, needs in skills.items():
        if not needs or not all(skill.strip() for skill in needs):
            raise VpdmError(f'[skills] names no skill for {format_!r}. Give at least one, such as ["{RECOGNITION}"].')
    entries = [*KNOWN_FORMATS.items(), *skills.items()]
    return {format_key(format_): [_skill(skill) for skill in needs] for format_, needs in entries}


def _skill(name: str) -> str:
    return format_key(name) if format_key(name) in SKILLS else name.strip()

"""What `diagnose` says of each learner."""

from ..requests.replies import Diagnosis, Signature
from .advice import weakest_words
from .glossary import Glossary
from .group import Group
from .levels import levels_of
from .skills import skills_of


def diagnoses(group: Group, glossary: Glossary, signature: Signature) -> list[Diagnosis]:
    sizes, skills, weakest = group.sizes(), skills_of(group), weakest_words(group, glossary)
    levels, syllabus = levels_of(group), glossary.syllabus
    times, counts = group.snapshot.as_of.astype("datetime64[s]"), group.snapshot.answers.tolist()
    met, known = group.snapshot.knowledge.words_met, group.snapshot.knowledge.words_known
    return [
        {
            "learner": name or None,
            "as_of": f"{times[i]}Z" if group.design.timed else None,
            "vocabulary_size": sizes[i],
            "words_met": {"count": int(met[i]), "known": round(float(known[i]))},
            "unit": syllabus.unit_at(syllabus.place(group, i).next) if syllabus else None,
            "levels": levels[i],
            **skills[i],
            "weakest_words": weakest[i],
            "known": bool(group.known[i]),
            "answers": counts[i],
            "basis": "answers" if counts[i] else "population",
            **signature,
        }
        for i, name in enumerate(group.learners)
    ]

"""All that stays of forgotten learners: a keyed hash of each id."""

import hmac
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from ..pipeline.digests import value_digest
from ..pipeline.home import Home
from ..storage import reading_record, write_json

FILE, UNFINISHED_ERASURE = "forgotten.json", "forgetting.json"


@dataclass(frozen=True)
class Forgotten:
    key: str = field(default_factory=lambda: secrets.token_hex(32), compare=False)
    hashes: frozenset[str] = frozenset()

    @classmethod
    def read(cls, home: Home) -> Self:
        if not (home.root / FILE).exists():
            return cls()
        with reading_record(home.root / FILE, "an old export can bring forgotten learners back") as stored:
            return cls(bytes.fromhex(stored["key"]).hex(), frozenset(stored["hashes"]))

    def write(self, home: Home) -> None:
        write_json(home.root / FILE, {"key": self.key, "hashes": sorted(self.hashes)})

    def __bool__(self) -> bool:
        return bool(self.hashes)

    @cached_property
    def digest(self) -> str:
        return value_digest(sorted(self.hashes))

    def plus(self, learners: Iterable[str]) -> Self:
        return type(self)(self.key, self.hashes.union(map(self.hash, learners)))

    def among(self, learners: Iterable[str]) -> set[str]:
        return {learner for learner in learners if self.hash(learner) in self.hashes} if self else set()

    def stand_in(self, learner: str) -> str:
        """It is the same each time, so a new export replaces the old."""
        return f"forgotten-{self.hash(learner)[:8]}"

    def hash(self, learner: str) -> str:
        return hmac.digest(bytes.fromhex(self.key), learner.encode(errors="replace"), "sha256").hex()


@dataclass(frozen=True)
class LeftOut:
    """Those whom no model of a home may know: the forgotten, and those in `exclude_learners`."""

    forgotten: Forgotten
    excluded: frozenset[str]

    @classmethod
    def read(cls, home: Home) -> Self:
        excluded = frozenset(home.settings().exclude_learners)  # first, since forgetting moves an id out of these
        return cls(Forgotten.read(home), excluded)

    def among(self, learners: list[str]) -> set[str]:
        return self.forgotten.among(learners) | self.excluded.intersection(learners)

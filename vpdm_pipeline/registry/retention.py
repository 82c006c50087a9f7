"""Which versions are deleted, so that the registry does not hold all history again for every night."""

from collections.abc import Collection, Sequence
from typing import Literal

from .version import Version

RECENT = 7
# A release that kept every version by default did not set this tag, and its versions go only if `keep_versions` asks.
MAY_EXPIRE = "may_expire"


def expired(
    versions: Sequence[Version], aliases: Collection[int], champion: Version | None, keep: int | Literal["all"] | None
) -> list[Version]:
    """Of `versions`, the newest first. By default the recent ones stay, and as many of those that were served."""
    if keep == "all":
        return []
    by_number, spared = {version.number: version for version in versions}, set(aliases)
    newest, served, tag = (RECENT, RECENT, MAY_EXPIRE) if keep is None else (keep, 2, "fingerprint")
    for _ in range(served):
        if champion:
            spared.add(champion.number)
            champion = by_number.get(champion.replaced or 0)
    return [each for each in versions[newest:] if each.number not in spared and tag in each.tags]

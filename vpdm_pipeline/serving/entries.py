"""Checking the entries of a long list against the schema, with msgspec, which is several times faster than pydantic."""

import re
from typing import Any

import msgspec

from ..errors import RequestError
from ..requests.tables import TABLES, WORD_LISTS, misspellings, misspelt
from .schema import MAX_ENTRIES, Name, Scalar, cells_of

MOST_OTHER_COLUMNS = 100
_UNKNOWN = re.compile(r"Object contains unknown field `([^\\\"\x00-\x1f]{0,200})` - at `\$\[\d+\]`")


class ListChecker:
    """Takes the runs of one field's list in turn. Columns that are no fields are learnt as they are met."""

    def __init__(self, field: str, kind: str) -> None:
        self.count, self._field, self._kind = 0, field, kind
        self._others: dict[str, str] = {}  # the attribute that stands for each
        self._decoder = self._new_decoder()

    def check(self, run: bytes) -> None:
        """Raises msgspec's error for a run that the schema refuses."""
        entries = self._decoded(run)
        for name, field in misspellings(self._others, TABLES[self._kind]).items() if self._others else ():
            for row, entry in enumerate(entries, self.count):
                has_slip = getattr(entry, self._others[name], msgspec.UNSET) is not msgspec.UNSET
                if has_slip and getattr(entry, field) is msgspec.UNSET:
                    raise misspelt(self._field, row, name, field)
        self.count += len(entries)
        if self.count > (limit := MAX_ENTRIES[self._kind]):
            raise RequestError(f"`{self._field}` has over {limit:,} entries, which is the limit.")

    def _decoded(self, run: bytes) -> list[Any]:
        while len(self._others) <= MOST_OTHER_COLUMNS:
            try:
                return self._decoder.decode(run)
            except msgspec.ValidationError as error:
                if not (unknown := _UNKNOWN.fullmatch(str(error))):
                    raise
                self._others[unknown[1]] = f"other_{len(self._others)}"
                self._decoder = self._new_decoder()
        raise RequestError(f"`{self._field}` has over {MOST_OTHER_COLUMNS} columns that are no fields. Leave them out.")

    def _new_decoder(self) -> msgspec.json.Decoder[list[Any]]:
        entry: Any = Name
        if self._kind in TABLES:
            required, cells = TABLES[self._kind].required, cells_of(self._kind)
            cells |= dict.fromkeys(self._others.values(), Scalar)
            fields: Any = [(name, of) if name in required else (name, of, msgspec.UNSET) for name, of in cells.items()]
            rename = {attribute: name for name, attribute in self._others.items()}
            row = msgspec.defstruct("Row", fields, kw_only=True, forbid_unknown_fields=True, gc=False, rename=rename)
            entry = entry | row if self._kind in WORD_LISTS else row
        return msgspec.json.Decoder(list[entry])

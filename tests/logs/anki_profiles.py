"""Collections made by Anki's own package."""

from pathlib import Path

from anki.collection import Collection, ExportAnkiPackageOptions

DAY = 86_400_000


class Profile:
    """`reviews` are (word, card of the note, button, milliseconds)."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        self.path, self._cards = folder / "collection.anki2", {}

    def study(self, reviews):
        collection = Collection(str(self.path))
        for word, template, button, time in reviews:
            if word not in self._cards:
                note = collection.new_note(collection.models.by_name("Basic (and reversed card)"))
                note["Front"], note["Back"] = word, "its meaning"
                collection.add_note(note, 1)
                self._cards[word] = note.card_ids()
            row = time, self._cards[word][template], button
            collection.db.execute("INSERT INTO revlog VALUES (?, ?, -1, ?, 1, 1, 2500, 1500, 1)", *row)
        collection.close()
        return self

    def reschedule(self, word):
        collection = Collection(str(self.path))
        collection.sched.set_due_date(self._cards[word], "3")
        collection.close()

    def delete(self, word):
        collection = Collection(str(self.path))
        collection.remove_notes_by_card(self._cards[word])
        collection.close()

    def export(self, path: Path, legacy=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        collection = Collection(str(self.path))
        if path.suffix == ".colpkg":
            collection.export_collection_package(str(path), include_media=True, legacy=legacy)
        else:
            options = ExportAnkiPackageOptions(with_scheduling=True, legacy=legacy)
            collection.export_anki_package(out_path=str(path), options=options, limit=None)
        collection.close()
        return path

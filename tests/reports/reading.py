from html.parser import HTMLParser


class _Text(HTMLParser):
    def __init__(self):
        super().__init__()
        self.pieces = []

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.pieces.append(data)


def text_of(html):
    """What a reader sees of a page, on one line."""
    parser = _Text()
    parser.feed(html if isinstance(html, str) else html.read_text(encoding="utf-8"))
    return " ".join(" ".join(parser.pieces).split())

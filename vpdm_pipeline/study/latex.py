"""Tables for a paper, in LaTeX's booktabs style."""

from collections.abc import Iterable, Sequence

_ESCAPES = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "&%$#_{}"},
        **{letter: f"{{{letter}}}" for letter in "[]*"},  # after \\ or a rule, these would begin an option
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "–": "--",
    }
)


def escaped(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def table(caption: str, headers: Sequence[str], rows: Sequence[Sequence[tuple[str, str]]], alignment: str) -> str:
    """An entry is a text and its interval, which goes beneath it in small type."""
    body = []
    for row in rows:
        body.append(_line(escaped(text) for text, _ in row))
        if any(interval for _, interval in row):
            body.append(_line(interval and rf"{{\scriptsize {escaped(interval)}}}" for _, interval in row))
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{{escaped(caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _line(map(escaped, headers)),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _line(entries: Iterable[str]) -> str:
    return " & ".join(entries) + r" \\"

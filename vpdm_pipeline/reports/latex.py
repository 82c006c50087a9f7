"""Tables for a paper, in LaTeX's booktabs style."""

from collections.abc import Sequence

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


def table(caption: str, headers: Sequence[str], rows: Sequence[Sequence[str]], alignment: str) -> str:
    header, *body = (" & ".join(map(escaped, row)) + r" \\" for row in (headers, *rows))
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{{escaped(caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"

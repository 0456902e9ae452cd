"""Tables that pdflatex sets on a page of the article class, with only the booktabs package."""

import re
import unicodedata
from collections.abc import Iterator

WIDTH = 345  # points in a line of the article class
SIZES = {"normalsize": 5.3, "footnotesize": 4.5, "scriptsize": 4.2}  # and the points of a character
GAP = 3  # points on either side of a column
LINES = 36  # in one part of a long table
WRAP = 14  # characters: a longer cell may be broken between its words

_GREEK = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho"
_GREEK += " varsigma sigma tau upsilon varphi chi psi omega"
_MATHS = dict(zip("αβγδεζηθικλμνξοπρςστυφχψω", _GREEK.split(), strict=True)) | {"ο": "mathrm{o}"}
_MATHS |= {"Γ": "Gamma", "Δ": "Delta", "Σ": "Sigma", "Φ": "Phi", "Ω": "Omega", "µ": "mu"}
_MATHS |= {"±": "pm", "×": "times", "≤": "le", "≥": "ge", "≈": "approx", "∞": "infty", "√": "surd"}
_MATHS |= {"→": "to", "·": "cdot", "‖": "|", "∝": "propto", "≠": "ne"}
_KNOWN = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {
        "<": "$<$",
        ">": "$>$",
        "|": "$|$",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        '"': r"\texttt{\char34}",
    }
    | {
        "−": "$-$",
        "–": "--",
        "—": "---",
        "°": r"$^\circ$",
        "“": "``",
        "”": "''",
        "‘": "`",
        "’": "'",
    }
    | {letter: letter for letter in "ßæÆøØœŒłŁ"}
    | {character: f"$\\{name}$" for character, name in _MATHS.items()}
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0307\u0308\u030a\u030c\u0327", "`'^~=.\"rvc", strict=True)
)


def _character(character: str) -> str:
    """Any character; one that pdflatex's fonts lack is given by its code point."""
    if character in _KNOWN or " " <= character <= "~":
        return _KNOWN.get(character, character)
    kind, plain = unicodedata.decomposition(character), unicodedata.normalize("NFKD", character)
    if kind.startswith(("<super>", "<sub>")):
        return rf"\text{'super' if 'super' in kind else 'sub'}script{{{_escaped(plain)}}}"
    if len(plain) == 2 and plain[0].isascii() and plain[1] in _ACCENTS:
        return f"\\{_ACCENTS[plain[1]]}{{{plain[0]}}}"
    return (
        _escaped(plain) if plain.isascii() and plain.isprintable() else f"(U+{ord(character):04X})"
    )


def _escaped(text: str) -> str:
    return "".join(map(_character, text))


def _length(text: str) -> int:
    """In characters of a digit's width."""
    printed = re.sub(r"\$.*?\$", "W", re.sub(r"\\text\w+|[{}]", "", _escaped(text)))
    return len(printed) + (sum(c.isupper() or c in "mw%+=" for c in printed) + 1) // 2


def _widths(rows: list[list[str]], room: float) -> tuple[list[int], list[int]]:
    """Each column's natural width in characters, and its width once the widest are wrapped to fit."""
    columns = list(zip(*rows, strict=True))
    natural = [max(map(_length, column)) or 1 for column in columns]
    least = [
        max(
            _length(part)
            for index, cell in enumerate(column)
            for part in (cell.split(" ") if not index or len(cell) > WRAP else [cell])
        )
        for column in columns
    ]
    widths = list(natural)
    while sum(widths) > room:
        spare = [width - min(low, 2 * WRAP) for width, low in zip(widths, least, strict=True)]
        if max(spare) <= 0:
            break
        widths[spare.index(max(spare))] -= 1
    return natural, widths


def _fit(rows: list[list[str]]) -> tuple[str, list[int], list[int]] | None:
    """The largest size at which the table fits a line, with its columns' widths."""
    for size, points in SIZES.items():
        natural, widths = _widths(rows, room := (WIDTH - 2 * GAP * len(rows[0])) / points)
        if sum(widths) <= room and (widths == natural or size != "normalsize"):
            return size, natural, widths
    return None


def _blocks(rows: list[list[str]]) -> Iterator[list[list[str]]]:
    """A table that is too wide, as several that repeat the columns which name its rows."""

    def only(columns: list[int]) -> list[list[str]]:
        return [[row[index] for index in columns] for row in rows]

    count = len(rows[0])
    keys = next((n for n in (1, 2) if len({tuple(row[:n]) for row in rows}) == len(rows)), 3)
    while keys > 1 and not _fit(only([*range(min(keys + 1, count))])):
        keys -= 1
    block = [*range(min(keys + 1, count))]
    for column in range(keys + 1, count):
        if not _fit(only([*block, column])):
            yield only(block)
            block = block[:keys]
        block.append(column)
    yield only(block)


def latex(rows: list[list[str]]) -> str:
    """One `tabular` from cells, header first; several if it is too wide or too long for a page."""
    rows = [[unicodedata.normalize("NFC", " ".join(cell.split())) for cell in row] for row in rows]
    parts = []
    for header, *body in _blocks(rows):
        size, natural, widths = _fit([header, *body]) or (
            "scriptsize",
            *_widths([header, *body], 70),
        )
        columns = "".join(
            "l" if width == whole else f"p{{{width * SIZES[size]:.0f}pt}}"
            for width, whole in zip(widths, natural, strict=True)
        )
        chunks: list[list[str]] = [[]]
        used = 0
        for row in body:
            height = max(
                -(-_length(cell) // width) for cell, width in zip(row, widths, strict=True)
            )
            if (used := used + max(height, 1)) > LINES and chunks[-1]:
                chunks.append([])
                used = height
            chunks[-1].append(_line(row, widths, natural))
        for chunk in chunks:
            lines = [
                rf"\begin{{tabular}}{{{columns}}}",
                r"\toprule",
                _line(header, widths, natural),
            ]
            lines += [r"\midrule", *chunk, r"\bottomrule", r"\end{tabular}}"]
            parts.append(
                rf"{{\noindent\{size}\setlength{{\tabcolsep}}{{{GAP}pt}}%" + "\n" + "\n".join(lines)
            )
    return "\n\n\\medskip\n".join(parts) + "\n"


def _line(row: list[str], widths: list[int], natural: list[int]) -> str:
    def cell(text: str, width: int, whole: int) -> str:
        if width == whole:
            return _escaped(text)
        words = (
            r"\allowbreak{}".join(map(_character, word))
            if _length(word) > width
            else _escaped(word)
            for word in text.split(" ")
        )
        return r"\raggedright " + " ".join(words)

    return " & ".join(map(cell, row, widths, natural)) + r" \tabularnewline"

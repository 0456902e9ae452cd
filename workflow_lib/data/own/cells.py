"""The meaning of one cell's text: a number, a date, a label or a missing value."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

Cell = str | float  # a float comes from a format with types, and needs no parsing

# What spreadsheets, R, SAS, SQL and people write for "no value", after `fold`.
MISSING = frozenset(
    {
        "",
        "na",
        "n/a",
        "n.a.",
        "nan",
        "<na>",
        "null",
        "none",
        "missing",
        "?",
        ".",
        "-",
        "--",
        "–",
        "—",
    }
    | {"#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}"
    r"|[a-z]{3,9} \d\d?, \d{4})([ t]\d\d?:\d\d.*)?|\d\d?:\d\d(:\d\d)?",
    re.IGNORECASE,
)
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}
_POINTED = re.compile(r"[+-]?\d+(\.\d*)?")
_DEFUSED = {f"'{sign}" for sign in "=+-@"}  # as exports keep text from running as a formula
# Invisible characters go, and the full-width forms of East Asian keyboards become ASCII.
_PLAIN = dict.fromkeys(map(ord, "\u200b\ufeff")) | {0xFEE0 + code: code for code in range(33, 127)}


def tidy(cell: Cell) -> str:
    """A cell as text, without stray spaces."""
    if isinstance(cell, str):
        if cell.isalnum() and cell.isascii():
            return cell
        if not cell.isascii():
            cell = unicodedata.normalize("NFC", cell).translate(_PLAIN)
        text = " ".join(cell.split())
        if text[:1] == "'" == text[1:][-1:]:  # as Weka and SQL quote
            return text[1:-1].strip()
        return text[1:] if text[:2] in _DEFUSED else text
    return "" if cell != cell else f"{cell:.15g}"


def fold(cell: Cell) -> str:
    """What is left of a cell when letter case and spacing do not count."""
    return tidy(cell).casefold()


def are_tidy(cells: list[Cell]) -> bool:
    """Whether `tidy` would surely change none of them; far quicker than trying it on each."""
    try:
        text = "\0".join(["", *cells, ""])  # type: ignore[list-item]
    except TypeError:
        return False
    untidy = ("  ", "\0 ", " \0", "\0'", *"\t\n\r\v\f\x1c\x1d\x1e\x1f")
    return text.isascii() and not any(part in text for part in untidy)


def readings(cell: Cell) -> dict[str, float]:
    """A cell's value under each decimal mark that makes it a number: "1,234" has two."""
    if not isinstance(cell, str):
        return dict.fromkeys(_NUMBERS, cell)
    text = tidy(cell).replace("−", "-").strip("%€$£ ")
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(_NUMBERS, float("inf"))
    return {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(mark, "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(text)
    }


def is_number(cell: Cell) -> bool:
    """Whether a cell has a reading; quick for the commonest form."""
    return bool(_POINTED.fullmatch(str(cell)) or readings(cell))


def decimal_mark(cells: Iterable[Cell]) -> str | None:
    """The decimal mark that the cells prove, if they prove exactly one."""
    marks: set[str] = set()
    for cell in cells:
        known = "." in marks and _POINTED.fullmatch(str(cell))  # it can prove nothing new
        if not known and len(found := readings(cell)) == 1:
            marks.update(found)
    return marks.pop() if len(marks) == 1 else None


def label_key(text: str) -> tuple[int, Decimal | str]:
    """Equal for the spellings of one label. Numbers sort by value, and before words."""
    if re.fullmatch(r"[+-]?\d+([.,]\d*)?", text := fold(text)):
        return 0, Decimal(text.replace(",", "."))
    return 1, text.removesuffix(".") or text


def unify(texts: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The texts with one spelling for each label, and the spellings that were replaced.

    A word takes its commonest spelling, and a number its shortest.
    """
    counts = Counter(texts)
    chosen: dict[object, str] = {}
    for text in sorted(counts, key=lambda t: (-counts[t] if label_key(t)[0] else len(t), t)):
        chosen.setdefault(label_key(text), text)
    spelling = {text: chosen[label_key(text)] for text in counts}
    return [spelling[text] for text in texts], {a: b for a, b in spelling.items() if a != b}


def numbered(names: Sequence[str]) -> list[str]:
    """Distinct names: the second "a" becomes "a (2)"."""
    if len(taken := set(names)) == len(names):
        return list(names)
    counts, result = Counter[str](), []
    for name in names:
        counts[name] += 1
        while counts[name] > 1 and f"{name} ({counts[name]})" in taken:
            counts[name] += 1
        result.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return result


def listed(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message."""
    shown = [f"'{item[:60]}'" if isinstance(item, str) else str(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if shown[most:] else "")

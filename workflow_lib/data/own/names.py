"""What a column's name hints at. The values decide wherever they can."""

import re

from workflow_lib.data.own.cells import fold

_PERSON = "subject|subj|patient|participant|person|individual|donor|animal|mouse"
_NUMBER = " ?(id|no|nr|num|number|code|code number|name|#)?"
PERSON = re.compile(rf"({_PERSON}){_NUMBER}|mrn|ptid|rid")
_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|identifier|barcode|mrn|ptid|rid)|id .*|unnamed:? \d+"
    r"|(file|first|last|full|row) ?names?|name|file|path|obs names"
    rf"|({_PERSON}|sample|specimen|case|record|row|serial|accession){_NUMBER}"
)
COUNTERS = ("", "#", "no", "no.", "nr", "nr.", "index", "idx", "key")  # if all values differ
SPLIT = re.compile(r"(data |train test )?(split|partition)|(cv |k ?)?fold|is ?(train|test)|train")
STAMP = re.compile(r"date|time ?stamp", re.IGNORECASE)
_PARTS = {
    "train": re.compile(r"(train(ing)?|tr|learn(ing)?|discovery|derivation)( ?set)?"),
    "validation": re.compile(r"(val(id(ation|ate)?)?|dev(elopment)?|tun(e|ing))( ?set)?"),
    "test": re.compile(r"(test(ing)?|te|eval(uation)?|h[eo]ld ?out|external)( ?set)?"),
}


def spaced(name: str) -> str:
    """In lower case, with spaces between its words: "PatientID" as "patient id"."""
    return fold(re.sub(r"[_.\-]|(?<=[a-z])(?=I[Dd]$)", " ", name))


def looks_like_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(spaced(name)))


def split_of(text: str) -> str | None:
    """The split that a cell names, if any."""
    return next((part for part, words in _PARTS.items() if words.fullmatch(spaced(text))), None)

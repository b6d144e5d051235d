"""Matching one data set's class names to another's: by name, never by position."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from leafjax.errors import LeafjaxError, unknown

_FILLER = {"tomato", "leaf", "leaves", "disease", "virus"}
_SPELLINGS = {"mould": "mold", "mites": "mite", "spots": "spot"}
# What remains of the usual names of one condition, in PlantVillage, its Kaggle copies and PlantDoc.
_SYNONYMS = {
    "yellow": "yellow curl",
    "tylcv": "yellow curl",
    "septoria": "septoria spot",
    "two spotted spider mite": "spider mite",
    "twospotted spider mite": "spider mite",
    "spider mite two spotted": "spider mite",
}


def _condition(name: str) -> str:
    """`Tomato___Late_blight` and `Tomato leaf late blight` both give `late blight`. Other crops keep their name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", name))
    words = [_SPELLINGS.get(word, word) for word in re.split(r"[\s_,.()-]+", spaced.casefold()) if word]
    if words == ["tomato", "leaf"]:
        return "healthy"
    condition = " ".join(dict.fromkeys(word for word in words if word not in _FILLER))
    return _SYNONYMS.get(condition, condition) or " ".join(words)


def is_healthy(name: str) -> bool:
    return "healthy" in _condition(name).split()


def find_class(name: str, known: Sequence[str]) -> str | None:
    """The known class that `name` spells, if just one does."""
    if name in known:
        return name
    alike = [candidate for candidate in known if _condition(candidate) == _condition(name)]
    return alike[0] if len(alike) == 1 else None


def match_classes(
    names: Sequence[str], known: Sequence[str], class_map: Iterable[tuple[str, str]] = ()
) -> list[int]:
    """The position among the `known` classes of each name. `class_map` pairs a name with the class it means."""
    meant = dict(class_map)
    matches = {name: find_class(meant.get(name, name), known) for name in names}
    for name in meant.keys() & matches.keys():
        if matches[name] is None:
            raise unknown("class in the class map", meant[name], known)
    if strays := [name for name, match in matches.items() if match is None]:
        raise LeafjaxError(
            f"the model has no class that matches {', '.join(map(repr, strays))}. Its classes are "
            f"{', '.join(map(repr, known))}. Pair them up in a class map (THEIRS=OURS), or leave one out (THEIRS=)."
        )
    return [known.index(match) for match in matches.values()]

"""An audit in words."""

from typing import Any

from leafjax.reports.tables import Table, as_text

_SETS_NAMED = 20
_PHOTOS_NAMED = 4  # of one set
SET_TITLES = {
    "identical": "Identical files",
    "near_duplicates": "Near duplicates",
    "label_conflicts": "One photo under two labels",
}


def findings(results: dict[str, Any]) -> dict[str, str]:
    """What each check found, in a sentence or two, for the terminal and the page alike."""
    # A source's own split is kept, whatever it divides.
    together = " The grouped split keeps each set on one side." * (len(results["subsets"]) < 2)
    remedies = {
        "identical": f"They have the same bytes.{together}",
        "near_duplicates": f"They are flipped, turned, resized or re-saved, or named as copies.{together}",
        "label_conflicts": "At most one label of each set is right: move or delete the others.",
    }
    said = {
        kind: f"{_some(len(sets), 'set')}, with {sum(map(len, sets)):,} photos in all. {remedy}"
        if (sets := results[kind])
        else "None."
        for kind, remedy in remedies.items()
    }
    unreadable = len(results["unreadable"])
    return said | {
        "source": f"{_some(results['photos'], 'synthetic ' * results['synthetic'] + 'photo')} in "
        f"{_some(len(results['classes']), 'class', 'classes')} and {_some(results['groups'], 'group')}.",
        "unreadable": f"{_some(unreadable, 'file')}, left out of every count." if unreadable else "None.",
        "leaks": _leaks(results),
        "border": _border(results["border"]),
    }


def class_counts(results: dict[str, Any]) -> Table:
    total, subsets = max(1, results["photos"]), results["subsets"]
    rows = [
        [name, f"{count:,}", f"{count / total:.1%}", *(f"{counts[name]:,}" for counts in subsets.values())]
        for name, count in results["classes"].items()
    ]
    return Table("classes", "", ["class", "photos", "share", *subsets], rows, text={"class"})


def named(photos: list[str] | dict[str, str]) -> list[str]:
    """A set's paths, each with its class if the set gives that."""
    return [f"{path} ({name})" for path, name in photos.items()] if isinstance(photos, dict) else photos


def audit_text(results: dict[str, Any]) -> str:
    said = findings(results)
    unreadable = [f"  {file['path']}: {file['cause']}" for file in results["unreadable"]]
    leaks = [f"{leak['path']}  ({leak['kind']}: {leak['other_path']})" for leak in results["leaks"]]
    parts = [
        [f"{results['source']}: {said['source']}", as_text(class_counts(results))],
        [f"Unreadable files: {said['unreadable']}", *unreadable],
        *(
            [f"{title}: {said[kind]}", *_first([_set_lines(named(photos)) for photos in results[kind]])]
            for kind, title in SET_TITLES.items()
        ),
        [f"Leaks: {said['leaks']}", *_first([f"  {leak}" for leak in leaks])],
        [f"Border pixels: {said['border']}"],
        [f"In training: {results['split']}"],
        [f"Page with pictures: {results['page']}"],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts)


def _leaks(results: dict[str, Any]) -> str:
    if len(results["subsets"]) < 2 and not results["leaks"]:
        return "The source has no split of its own."
    if not results["leaks"]:
        return "No held-out photo is a copy of a training photo, or of its leaf by a manifest's group."
    shares = [
        f"{leaks:,} of {_some(sum(counts.values()), f'{subset} photo')}"
        for subset, counts in results["subsets"].items()
        if (leaks := sum(leak["subset"] == subset for leak in results["leaks"]))
    ]
    return (
        f"A model would have learnt from a copy, or from the same leaf, of {' and '.join(shares)}. "
        "A run's headline score leaves them out."
    )


def _border(score: dict[str, Any] | None) -> str:
    if score is None:
        return "Not scored: that takes two classes, each with photos in two groups or more."
    interval, left_out = score["interval"], score["classes_left_out"]
    return (
        f"Eight pixels of the border alone name the class of {score['accuracy']:.1%} of "
        f"{score['photos']:,} held-out photos"
        + (f" (95% interval {interval[0]:.1%} to {interval[1]:.1%})" if interval else "")
        + f". Always naming the largest class gives {score['largest_class_share']:.1%}. "
        + (
            "So the background tells of the class, and a network can gain from it without reading the leaf."
            if score["shortcut"]
            else "That shows no shortcut."
        )
        + (f" Too small to take part: {', '.join(left_out)}." if left_out else "")
    )


def _set_lines(paths: list[str]) -> str:
    more = [f"and {len(paths) - _PHOTOS_NAMED:,} more"] * (len(paths) > _PHOTOS_NAMED)
    return "  - " + "\n    ".join([*paths[:_PHOTOS_NAMED], *more])


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - _SETS_NAMED
    return lines[:_SETS_NAMED] + [f"  and {rest:,} more, which the page and --json list"] * (rest > 0)


def _some(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"

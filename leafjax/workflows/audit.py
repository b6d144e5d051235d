"""Auditing labelled photos: what would make a score on them too good, before any training."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from leafjax.cache import cache_folder
from leafjax.config import checked_classes
from leafjax.data.dataset import Dataset, read_dataset
from leafjax.data.sources import KEYWORDS, list_source, select
from leafjax.data.splits import SUBSETS, describe_split
from leafjax.errors import LeafjaxError
from leafjax.evaluation.border import border_score
from leafjax.evaluation.duplicates import list_duplicates, list_leaks
from leafjax.reports.audit_page import write_audit_page

_SIZE = 64  # of the pixels that are kept. Only the border score depends on it


def audit(
    source: str | os.PathLike, *, page: str | os.PathLike | None = None, classes: Sequence[str] = ()
) -> dict[str, Any]:
    """What `leafjax audit --json` prints. A page with pictures is always written; `page` says where."""
    source = str(source)
    patterns, _ = checked_classes(classes, "")
    path = _default_page(source) if page is None else _checked_page(Path(page).expanduser(), source)
    listed = select(list_source(source), patterns, 0, ())
    dataset = read_dataset(listed, _SIZE, synthetic=source == "synthetic", max_unreadable=1)
    results = {
        "source": source,
        "synthetic": dataset.synthetic,
        "photos": len(dataset.paths),
        **_counts(dataset),
        "groups": len(set(dataset.groups)),
        "split": describe_split(dataset, "grouped"),
        "unreadable": [{"path": name, "cause": cause} for name, cause in dataset.unreadable.items()],
        **list_duplicates(dataset),
        "leaks": list_leaks(dataset),
        "border": border_score(dataset),
        "page": str(path.absolute()),
    }
    write_audit_page(path, results, dataset, listed)
    return results


def _counts(dataset: Dataset) -> dict[str, Any]:
    """The readable photos of each class: in all, and in each of the source's own subsets."""
    labels = dataset.labels.tolist()
    whole, parts = Counter(labels), Counter(zip(dataset.given_subsets, labels, strict=True))
    classes = list(enumerate(dataset.classes))
    return {
        "classes": {name: whole[label] for label, name in classes},
        "subsets": {
            subset: {name: parts[subset, label] for label, name in classes}
            for subset in SUBSETS
            if subset in dataset.given_subsets
        },
    }


def _default_page(source: str) -> Path:
    """In the working folder, unless that holds the data or is read-only."""
    given = Path(os.path.expanduser(source)).resolve()  # noqa: PTH111 (Path's raises on an unknown user)
    name = "leafjax-audit-" + re.sub(r"[^\w.-]+", "-", given.name)[:50] + ".html"
    # A manifest's paths start from its own folder.
    data = given.parent if given.is_file() and not is_zipfile(given) else given
    if Path.cwd().is_relative_to(data) or not os.access(Path.cwd(), os.W_OK):
        return cache_folder() / "audits" / name
    return Path(name)


def _checked_page(page: Path, source: str) -> Path:
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise LeafjaxError(f"the page must be a file whose name ends in .html, not {page}.")
    folder = Path(os.path.expanduser(source))  # noqa: PTH111
    if source not in KEYWORDS and folder.is_dir() and page.resolve().is_relative_to(folder.resolve()):
        raise LeafjaxError(f"the page {page} lies inside the data folder {folder}. Choose another place.")
    return page

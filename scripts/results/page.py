"""docs/results.md, from page.md.jinja and the kept CSV files."""

import tomllib
from pathlib import Path
from typing import Any

import jinja2

from leafjax.files import read_records
from scripts.results.keeping import RESULTS

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs/results.md"
STUDIES: dict[str, str] = tomllib.loads((HERE / "studies.toml").read_text(encoding="utf-8"))


def rows(name: str) -> list[dict[str, str]]:
    return read_records(RESULTS / f"{name}.csv")


def of_arm(name: str, arm: dict[str, str], **cells: str) -> dict[str, str] | None:
    """An arm's row in another of its sweep's tables. A baseline has none among the differences."""
    wanted = {key: value for key, value in arm.items() if "." in key} | cells
    return next((row for row in rows(name) if all(row.get(key, v) == v for key, v in wanted.items())), None)


def published(experiment: str, *values: object) -> dict[str, Any]:
    """The row of a paper's figures that begins with these values."""
    table = tomllib.loads((RESULTS.parent / f"{experiment}.toml").read_text(encoding="utf-8"))
    row = next(row for row in table["rows"] if tuple(row[: len(values)]) == values)
    return dict(zip(table["columns"], row, strict=True))


def method(name: str) -> str:
    """A study's command, and what it ran on."""
    first = rows(name)[0]
    seeds = f"{first['seeds']} seed{'s' * (first['seeds'] != '1')}"
    return f"```sh\n# {seeds}; {first['hardware']}\n{STUDIES[name]}\n```"


def percent(share: str | float, digits: int = 1) -> str:
    return f"{float(share):.{digits}%}"


def with_interval(row: dict[str, str], key: str = "accuracy", digits: int = 1) -> str:
    low, high = (100 * float(row[f"{key}_{end}"]) for end in ("low", "high"))
    return f"{percent(row[key], digits)} ({low:.{digits}f} to {high:.{digits}f})"


def points(difference: dict[str, str] | None) -> str:
    """A difference and its interval, in bold if it stands after the correction for several comparisons."""
    if difference is None:
        return ""
    mean, low, high = (f"{100 * float(difference[key]):+z.1f}" for key in ("difference", "low", "high"))
    bold = "**" * (difference["verdict"] in ("higher", "lower"))
    return f"{bold}{mean}{bold} ({low} to {high})"


def page() -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"percent": percent, "with_interval": with_interval, "points": points}
    return templates.get_template("page.md.jinja").render(
        rows=rows, of_arm=of_arm, published=published, method=method
    )

"""docs/results.md, from page.md.jinja and the kept CSV files."""

import tomllib
from pathlib import Path

import jinja2

from leafjax.files import read_records
from scripts.results.keeping import RESULTS

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs/results.md"
STUDIES: dict[str, str] = tomllib.loads((HERE / "studies.toml").read_text(encoding="utf-8"))


def rows(name: str) -> list[dict[str, str]]:
    return read_records(RESULTS / f"{name}.csv")


def method(name: str) -> str:
    """A study's command, and what it ran on."""
    first = rows(name)[0]
    seeds = f"{first['seeds']} seed{'s' * (first['seeds'] != '1')}"
    return f"```sh\n# {seeds}; {first['hardware']}\n{STUDIES[name]}\n```"


def percent(share: str | float) -> str:
    return f"{float(share):.1%}"


def with_interval(row: dict[str, str], key: str = "accuracy") -> str:
    low, high = (100 * float(row[f"{key}_{end}"]) for end in ("low", "high"))
    return f"{percent(row[key])} ({low:.1f} to {high:.1f})"


def page() -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"percent": percent, "with_interval": with_interval}
    return templates.get_template("page.md.jinja").render(rows=rows, method=method)

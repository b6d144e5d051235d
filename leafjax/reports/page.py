"""Self-contained HTML pages: escaped templates, with their plots and pictures inside."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from leafjax.files import write_text

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("leafjax.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["percent"] = lambda value, digits=2: "n/a" if value is None else f"{value:.{digits}%}"
_TEMPLATES.filters["thousands"] = "{:,}".format


def embedded(content: bytes, kind: str) -> str:
    """An image as the `src` of an `img`."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def embedded_figure(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return embedded(buffer.getvalue(), "png")


def write_page(path: Path, template: str, **values: Any) -> Path:
    write_text(path, _TEMPLATES.get_template(template).render(**values))
    return path

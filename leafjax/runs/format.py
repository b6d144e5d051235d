"""The version of the format in which runs and models are saved, and the way up from earlier ones."""

from pathlib import Path
from typing import Any

from leafjax.errors import LeafjaxError
from leafjax.files import read_json

# Raising this needs a migration in `read_versioned`, and a test that opens a folder saved in the old version.
FORMAT_VERSION = 2


def read_versioned(path: Path) -> dict[str, Any]:
    """A run's config.json, a sweep's sweep.json or a model's model.json, as this version would have written it."""
    try:
        record = read_json(path)
        is_newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise LeafjaxError(f"{path} is damaged, or was not written by leafjax.") from None
    if is_newer:
        raise LeafjaxError(
            f"{path} has format version {record['format_version']}, and this leafjax reads up to "
            f"{FORMAT_VERSION}. Upgrade leafjax."
        )
    if record["format_version"] == 1 and path.name == "model.json":
        record |= {"temperature": 1.0, "reference": None}
    return record

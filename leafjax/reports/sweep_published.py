"""A paper's figures beside a sweep's own."""

from fnmatch import fnmatchcase
from statistics import fmean
from typing import Any

from leafjax.reports.sweep_results import Arm, SweepResults
from leafjax.reports.sweep_tables import heading, unit
from leafjax.reports.tables import Table
from leafjax.runs.experiment import METRICS, label, plain

_MASK_SCORES = {
    "iou": "IoU",
    "leaf_kept": "Leaf kept",
    "lesion_kept": "Lesions kept",
    "ssim_windowed": "SSIM, windowed",
    "ssim_whole": "SSIM, whole",
}


def published_table(sweep: SweepResults) -> Table:
    """Two rows for an arm, ours and theirs, in the paper's units."""
    published, axes = sweep.record["published"], sweep.axes
    columns = {name: heading(name) for name in published["columns"] if name in METRICS}
    timed = [name for name in published["columns"] if name.endswith("_seconds")]
    columns |= {name: f"{name.removesuffix('_seconds').capitalize()} (s)" for name in timed}
    theirs = {tuple(plain(key, row[key]) for key in axes): row for row in published["rows"]}
    ours = {tuple(arm.settings.values()): arm for arm in sweep.scored}
    header = [*axes, "Figures", *columns.values()]
    table = Table("published", f"Beside {published['source']}", header, [], {*axes, "Figures"}, _notes(sweep))
    for values in dict.fromkeys([*ours, *theirs]):
        cells = list(map(label, values))
        if values in ours:
            means = [_mean(ours[values], name) for name in columns]
            shown = [
                f"{mean:.{3 if name == 'mcc' else 2}f}" for name, mean in zip(columns, means, strict=True)
            ]
            table.rows.append([*cells, "ours", *shown])
            table.records.append(dict(zip(header, [*cells, "ours", *means], strict=True)))
        if values in theirs:
            table.rows.append([*cells, "published", *(str(theirs[values][name]) for name in columns)])
            table.records.append(dict(zip(header, table.rows[-1], strict=True)))
    return table


def _mean(arm: Arm, column: str) -> float:
    if column in METRICS:
        return fmean(arm.scores(column)) * (100 if unit(column) else 1)
    return fmean(arm.seconds(column.removesuffix("_seconds")))


def _notes(sweep: SweepResults) -> list[str]:
    published = sweep.record["published"]
    return [*departures(sweep), *published["notes"]] if published else []


def departures(sweep: SweepResults) -> list[str]:
    """How the runs depart from the experiment as it is written."""
    published, changes = sweep.record["published"], sweep.record["changes"]
    found = []
    if recipe := [
        f"{key} is {used}, not {own}" for key, (own, used) in changes.items() if key != "data.source"
    ]:
        lead = "This is not the paper's recipe" if published else "Overrides changed the experiment"
        found.append(f"{lead}: {'; '.join(recipe)}.")
    for data in sweep.record["data"].values() if published else ():
        if "data.source" in changes or published["photos"] not in (None, data["photos"]):
            theirs = f"; the paper used {published['photos']:,} of its own" if published["photos"] else ""
            found.append(
                f"The data may not be the paper's: ours is {data['photos']:,} photos from {data['source']}{theirs}."
            )
    return found


def masks_table(sweep: SweepResults) -> Table:
    """A row for each method and class, with the published figure of the class whose `pattern` it matches."""
    published = (sweep.record["published"] or {}).get("rows", [])
    records: list[dict[str, Any]] = []
    for arm in sweep.scored:
        settings = {key: label(value) for key, value in arm.settings.items()}
        theirs = [row for row in published if all(label(row[key]) == v for key, v in settings.items())]
        for ours in next(iter(arm.trials.values())).results["masks"]:
            match = [
                row["ssim_whole"] for row in theirs if fnmatchcase(ours["class"].lower(), row["pattern"])
            ]
            records.append(settings | ours | {"published_ssim_whole": next(iter(match), None)})
    columns = {
        key: name for key, name in _MASK_SCORES.items() if any(r.get(key) is not None for r in records)
    }
    rows = [
        [
            *(str(record[key]) for key in (*sweep.axes, "class", "photos")),
            *("" if record[key] is None else f"{record[key]:.3f}" for key in columns),
            str(record["published_ssim_whole"] or ""),
        ]
        for record in records
    ]
    header = [*sweep.axes, "Class", "Photos", *columns.values(), "The paper's SSIM"]
    return Table(
        "masks", "Masks against the references", header, rows, {*sweep.axes, "Class"}, _notes(sweep), records
    )

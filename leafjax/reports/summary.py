"""Scores as text for a terminal."""

from typing import Any

from leafjax.reports.tables import Table, as_text

_COLUMNS = ("sensitivity", "specificity", "precision", "f1")
_FORMS = {
    "whole": "the photo as it is",
    "leaf": "the leaf alone",
    "background": "the background alone",
    "same_class": "the leaf on a background of its class",
    "swapped": "the leaf on one of another class",
}


def scored_sets(results: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A run's test scores, and those that stand beside them, each under its label."""
    sets = {"test": results["test"]}
    if "test_with_leaks" in results:
        sets["test with leaks"] = results["test_with_leaks"]
    sets |= {f"test from {name}": scores for name, scores in results.get("sources", {}).items()}
    return sets | {f"outside set {name}": scores for name, scores in results.get("outside", {}).items()}


def run_summary(results: dict[str, Any]) -> str:
    lines = [
        summary(
            scores,
            label[0].upper() + label[1:],
            synthetic=scores.get("synthetic", results["data"]["synthetic"]),
        )
        for label, scores in scored_sets(results).items()
    ]
    return "\n".join([*lines, results["data"]["split"]])


def evaluation_summary(scores: dict[str, Any]) -> str:
    parts = [class_table(scores), summary(scores, "Score", synthetic=scores["synthetic"])]
    return "\n\n".join(parts + ([_shortcuts(scores["shortcuts"])] if "shortcuts" in scores else []))


def summary(scores: dict[str, Any], title: str, *, synthetic: bool = False) -> str:
    interval = scores["intervals"].get("accuracy")
    lines = [
        f"{title}, on {scores['photos']:,} {'synthetic ' * synthetic}photos: accuracy {scores['accuracy']:.2%}"
        + (f" (95% interval {interval[0]:.1%} to {interval[1]:.1%})" if interval else "")
        + f", balanced accuracy {scores['balanced_accuracy']:.2%}, F1 {scores['f1']:.2%}, MCC {scores['mcc']:.3f}."
    ]
    if "uncertain" in scores:
        lines.append(
            f"Uncertain: {scores['uncertain']:.1%}. Wrong and yet ok: {scores['wrong_and_ok']:.1%}. "
            f"Calibration error (ECE): {scores['ece']:.1%}."
        )
    if scores.get("left_out"):
        lines.append(
            f"Left out: {scores['left_out']:,} photos, as the model has learnt from them or from their leaves."
        )
    return "\n  ".join(lines)


def class_table(scores: dict[str, Any]) -> str:
    """A line for each class that has photos."""
    width = max(map(len, ("class", *scores["per_class"])))
    lines = [f"{'class':{width}}  photos" + "".join(f"{column:>13}" for column in _COLUMNS)]
    for name, row in scores["per_class"].items():
        if row["photos"]:
            lines.append(
                f"{name:{width}}  {row['photos']:6}" + "".join(f"{row[key]:13.1%}" for key in _COLUMNS)
            )
    return "\n".join(lines)


def _shortcuts(tests: dict[str, Any]) -> str:
    keys, whole = ("accuracy", "balanced_accuracy", "uncertain"), tests["whole"]
    rows = [[label, *(f"{tests[form][key]:.1%}" for key in keys)] for form, label in _FORMS.items()]
    title = f"Shortcut tests, on {whole['photos']:,} photos"
    if tests["skipped"]:
        title += f" (in {tests['skipped']:,} more, leaf and background could not be told apart)"
    table = Table(
        "shortcuts", title, ["shown", "accuracy", "balanced accuracy", "uncertain"], rows, {"shown"}
    )
    chance = 1 / len(whole["per_class"])
    return (
        f"{as_text(table)}\nGuessing gives a balanced accuracy of {chance:.1%}. After the swap, "
        f"{tests['swapped']['follows_background']:.1%} of photos are given their background's class."
    )

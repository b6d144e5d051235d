"""Scores as text for a terminal."""

from typing import Any

_COLUMNS = ("sensitivity", "specificity", "precision", "f1")


def summary(scores: dict[str, Any], title: str, *, synthetic: bool = False) -> str:
    interval = scores["intervals"].get("accuracy")
    return (
        f"{title}, on {scores['photos']:,} {'synthetic ' * synthetic}photos: accuracy {scores['accuracy']:.2%}"
        + (f" (95% interval {interval[0]:.1%} to {interval[1]:.1%})" if interval else "")
        + f", balanced accuracy {scores['balanced_accuracy']:.2%}, F1 {scores['f1']:.2%}, MCC {scores['mcc']:.3f}."
    )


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

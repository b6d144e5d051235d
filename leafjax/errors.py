"""The one exception for mistakes that the user can put right."""

import difflib
from collections.abc import Iterable


class LeafjaxError(Exception):
    """Bad input or a refused request. The command prints the message alone and exits non-zero."""


def unknown(kind: str, name: object, known: Iterable[str]) -> LeafjaxError:
    """An error for a name that is not among the `known` ones, pointing at the nearest."""
    choices = list(known)
    message = f"unknown {kind} {name!r}."
    if nearest := difflib.get_close_matches(str(name), choices, n=1, cutoff=0.3):
        message += f" Did you mean {nearest[0]!r}?"
    if len(choices) <= 20:
        message += f" Choose from: {', '.join(choices)}."
    return LeafjaxError(message)

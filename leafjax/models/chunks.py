"""Evaluation a few images at a time."""

from collections.abc import Callable
from typing import TypeVar

from jaxtyping import Array

Result = TypeVar("Result")


def in_chunks(function: Callable[[Array], Result], images: Array) -> Result:
    """`function(images)`, for a function that treats each image on its own and changes no state."""
    return function(images)

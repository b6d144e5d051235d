"""XLA's options for the programs that run a network."""


def compiler_options() -> dict[str, str | bool | int]:
    """For `jax.jit(..., compiler_options=...)`, which only an outermost `jit` accepts."""
    return {}

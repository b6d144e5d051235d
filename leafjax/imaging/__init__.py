"""Pure, jitted functions on image arrays."""

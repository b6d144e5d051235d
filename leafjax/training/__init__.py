"""The mesh, the optimizer, the step, the loop and its checkpoints."""

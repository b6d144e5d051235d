"""From a source of photos to split, cached pixels and batches."""

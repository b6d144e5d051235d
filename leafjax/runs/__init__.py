"""The run folder's files and format version."""

"""The `leafjax` command. Each subcommand is a module with `add_arguments` and `run`, which imports its workflow."""

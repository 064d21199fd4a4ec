"""The subcommands that work on any dataset."""

"""The subcommands that read a submission or a model."""

"""The commands. Each module lists its typer functions in ``COMMANDS``."""

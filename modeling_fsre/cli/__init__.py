"""The `fsre` command: argument parsing and printing. Heavy modules are imported by the command that needs them."""

"""One module a command. Each offers `command`, or `app` if it has subcommands."""

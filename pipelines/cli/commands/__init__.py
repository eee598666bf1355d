"""One module a command. Each imports the product inside its function, to keep `--help` fast."""

"""Format facts for output: sentences, the HTML report, JSON and CSV rows, and TOML files."""

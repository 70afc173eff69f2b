"""The `sublod` command and the local launcher."""

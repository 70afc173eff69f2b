"""From a sheet and a mapping to a grid, with one sample in each row."""

"""Lab files and cells in; tables of intervals inside; CSV out."""

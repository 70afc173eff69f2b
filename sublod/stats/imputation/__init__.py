"""Multiple imputation: the working table, the samplers, and how long to run them."""

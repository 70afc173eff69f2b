"""Long simulations and side-by-side timings. Run each as `python -m benchmarks.NAME`."""

import os

# One core for each side of a comparison. This must happen before numpy loads.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1")

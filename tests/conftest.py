import os

# Tests run side by side, and a pool of BLAS threads for each only slows them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

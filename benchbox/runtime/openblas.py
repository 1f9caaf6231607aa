"""OpenBLAS's environment variables. The command line sets them before it imports any library."""

#: An idle thread polls for 2ⁿ cycles. By default each one spins for about 0.1 s at import.
OPENBLAS_SETTINGS = {"OPENBLAS_THREAD_TIMEOUT": "22"}

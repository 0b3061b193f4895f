"""Presents KernelBench-style Python files to the C++ checker and timer."""

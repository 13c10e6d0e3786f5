"""Explicit vectors for Numba: their operators, their loads and stores, and the half types."""

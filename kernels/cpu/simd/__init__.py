"""Explicit vectors for kernels: their lanes, their loads and stores, and the half types."""

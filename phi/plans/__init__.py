"""Geometry, shared by ops and kernels: shapes and integers, with no data and no devices."""

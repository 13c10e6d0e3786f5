"""A plain reference, and cases as data, by which any device's kernels can be judged."""

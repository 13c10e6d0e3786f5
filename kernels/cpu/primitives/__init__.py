"""What several families build their kernels from."""

"""Times phi beside a plain copy and beside PyTorch. `phi bench` and benchmarks/ both use it."""

"""The kit of the resizing ops."""

from phi.testing.kit import Kit
from phi.testing.resize import cases, reference, samples, workloads

KIT = Kit(
    references=reference.BY_OP,
    samples=samples.SAMPLES,
    cases=cases.WORKED,
    errors=cases.ERRORS,
    selects=lambda op, given: op == "nearest_interp",
    suites={"resizing": workloads.MAIN},
)

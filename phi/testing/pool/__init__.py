"""The kit of the pooling ops."""

from phi.testing.kit import Kit
from phi.testing.pool import cases, reference, samples, workloads

KIT = Kit(
    references=reference.BY_OP,
    samples=samples.SAMPLES,
    cases=cases.WORKED,
    errors=cases.ERRORS + cases.STRAY_MASKS,
    selects=lambda op, given: "grad" not in op and given.get("pooling_type", "max") == "max",
    suites={"pooling": workloads.MAIN},
)

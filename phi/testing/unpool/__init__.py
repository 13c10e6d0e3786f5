"""The kit of the unpooling ops."""

from phi.testing.kit import Kit
from phi.testing.unpool import cases, reference, samples, workloads

KIT = Kit(
    references=reference.BY_OP,
    samples=samples.SAMPLES,
    cases=cases.WORKED,
    errors=cases.ERRORS,
    selects=lambda op, given: True,
    suites={"unpool": workloads.MAIN},
)

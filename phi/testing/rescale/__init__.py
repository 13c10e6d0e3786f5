"""The kit of the ops along any axes."""

from phi.testing.kit import Kit
from phi.testing.rescale import cases, reference, samples, workloads

KIT = Kit(
    references=reference.BY_OP,
    samples=samples.SAMPLES,
    cases=cases.WORKED,
    errors=cases.ERRORS,
    selects=lambda op, given: given.get("method") in ("nearest", "min", "max"),
    suites={"rescaling": workloads.MAIN},
)

"""The kit of the sampling ops."""

from phi.testing.kit import Kit
from phi.testing.sampling import cases, reference, samples, workloads

KIT = Kit(
    references=reference.BY_OP,
    samples=samples.GRIDS + samples.BOXES + samples.ATTENTIONS,
    cases=cases.WORKED,
    errors=cases.ERRORS + cases.STRAYS,
    selects=lambda op, given: op == "grid_sample" and given.get("mode") == "nearest",
    suites={"sampling": workloads.MAIN},
)

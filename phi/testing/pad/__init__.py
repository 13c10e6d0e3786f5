"""The kit of the padding ops."""

from phi.testing.kit import Kit
from phi.testing.pad import cases, reference, samples, workloads

KIT = Kit(
    references={"pad": reference.pad, "pad_grad": reference.pad_grad},
    samples=samples.SAMPLES,
    cases=cases.WORKED,
    errors=cases.ERRORS,
    selects=lambda op, given: op == "pad",
    suites={"padding": workloads.MAIN},
)

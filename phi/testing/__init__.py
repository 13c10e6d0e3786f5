"""The conformance kit: it judges the kernels of any device by a plain reference."""

from phi.testing import reference
from phi.testing.case import Case, ErrorCase, refused
from phi.testing.catalogue import ops
from phi.testing.conformance import Outcome, check, keys
from phi.testing.kit import Kit
from phi.testing.sample import Sample
from phi.testing.workload import Workload

__all__ = [
    "Case",
    "ErrorCase",
    "Kit",
    "Outcome",
    "Sample",
    "Workload",
    "check",
    "keys",
    "ops",
    "reference",
    "refused",
]

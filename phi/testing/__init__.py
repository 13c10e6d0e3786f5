"""The conformance kit: it judges the kernels of any device by a plain reference."""

from phi.testing.case import Case
from phi.testing.catalogue import ops
from phi.testing.conformance import Outcome, check, keys

__all__ = ["Case", "Outcome", "check", "keys", "ops"]

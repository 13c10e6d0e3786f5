import pytest

import phi.testing
from phi.registry import has_kernel

KEYS = [key for key in phi.testing.keys("xpu") if has_kernel(key)]


@pytest.mark.parametrize("key", KEYS, ids="-".join)
def test_conformance(key):
    outcome = phi.testing.check(*key, exhaustive=True)
    assert outcome.status == "passed", str(outcome)

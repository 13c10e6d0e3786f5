"""Calls past the limits, and calls made at random, get a right result or one of phi's errors."""

import pytest

from tests.helpers import python


def test_the_limits_are_refused_under_a_memory_cap():
    assert python("from benchmarks.limits import refuse_all; print(len(refuse_all()))") == "12"


@pytest.mark.by_turns
@pytest.mark.slice(1)
@pytest.mark.parametrize("draw", range(30))
def test_a_fuzz_with_bounds_checks(draw):
    forms, calls = 5, 875
    code = f"from tests.fuzz import fuzz; print(*fuzz({draw}, {forms}, {calls}))"
    right, refused = map(int, python(code, PHI_CHECK_BOUNDS="1").split())
    assert min(right, refused) > calls // 10

"""The sizes of ahead.h."""

SHARE_BITS = 8
ANY_SHARE = 1 << 20  # cells


def ahead_for(cells: int, blocks: int, largest_share: int) -> dict[str, int]:
    """Nothing is fetched where a block has more than so many of the input's `cells`."""
    fetches = cells <= min(largest_share, ANY_SHARE) * blocks
    return {"share": (cells << SHARE_BITS) // blocks * fetches, "cells": cells}

"""The sizes of ahead.h."""

SHARE_BITS = 8
MOST_CELLS = 1 << 20  # for one block


def ahead_for(cells: int, blocks: int, fetches: bool) -> dict[str, int]:
    share = (cells << SHARE_BITS) // blocks
    return {"share": share if fetches and cells < MOST_CELLS * blocks else 0, "cells": cells}

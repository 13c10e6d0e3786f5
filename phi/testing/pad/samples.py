"""Paddings that between them reach every rank, width and length of sum, each in every mode."""

from phi.plans.pad import MODES
from phi.testing.sample import Sample

_PROBLEMS = (
    ("an image, by one", (2, 8, 6, 16), 1),
    ("odd sizes, uneven", (2, 3, 7, 13), [[2, 0], [3, 4]]),
    ("a signal", (2, 6, 67), [5, 2]),
    ("a volume", (1, 4, 4, 5, 9), [1, 2, 0, 3, 2, 1]),
    ("cropped and padded", (2, 2, 9, 11), [[-3, 4], [5, -8]]),
    ("cropped past the far end", (2, 3, 5, 6), [[-7, 4], [9, -11]]),
    ("the rows alone", (2, 3, 6, 10), [2, 0]),
    ("the outer axes alone", (2, 1, 3, 4, 3), [1, 0, 2]),
    ("longer than the axis", (2, 3, 3, 2), [[7, 5], [4, 9]]),
    ("axes of one cell", (3, 5, 1, 1), [2, 1]),
    ("long sums", (1, 2, 3, 2), [[150, 2], [40, 75]]),
    ("sums of several passes", (2, 1, 2), [1500, 2400]),
    ("nothing", (2, 3, 4, 5), 0),
)

# The modes take turns, so that the first few samples differ in every way.
SAMPLES = tuple(
    Sample(f"{title}, {mode}", "pad", shape, {"paddings": paddings, "mode": mode, "value": 1})
    for lap in range(len(MODES))
    for turn, (title, shape, paddings) in enumerate(_PROBLEMS, start=lap)
    for mode in [MODES[(turn - 1) % len(MODES)]]
)

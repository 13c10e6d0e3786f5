"""Scatters and gathers with their right values, and calls that must fail."""

from typing import Any

import numpy as np

from phi.registry import OutOfRangeError
from phi.testing.case import Array, Case, refused

inf, nan = np.inf, np.nan


def floats(values: Any, dtype: str = "float32") -> Array:
    return np.array(values, dtype)


def rows(*numbers: int, dtype: str = "int64") -> Array:
    """An index along the first axis."""
    return np.array(numbers, dtype).reshape(-1, 1)


def _one_cell(
    title: str, reduce: str, values: list[Any], dtype: str, result: Any, **more: bool
) -> Case:
    """The first value is the cell of x, and the others are its updates."""
    given = np.array(values, dtype)
    inputs = given[:1], rows(*[0] * len(values[1:])), given[1:]
    return Case(title, "scatter_nd", inputs, {"reduce": reduce, **more}, np.array([result], dtype))


def _one_cell_gradient(title: str, reduce: str, values: list[float], shares: list[float]) -> Case:
    inputs = floats(values[:1]), rows(*[0] * len(values[1:])), floats(values[1:]), floats([1])
    expected = floats(shares[:1]), floats(shares[1:])
    return Case(title, "scatter_nd_grad", inputs, {"reduce": reduce}, expected)


# fmt: off
WORKED = (
    Case("the last assign wins", "scatter_nd",
         (floats([0, 0]), rows(1, 1, 1), floats([5, 7, 6])), {}, floats([0, 6])),
    Case("every duplicate counts, in half too", "scatter_nd_add",
         (np.zeros(1, "float16"), rows(*[0] * 3000), np.ones(3000, "float16")), {},
         floats([3000], "float16")),
    Case("bool and", "scatter_nd",
         (np.array([True, True]), rows(0, 0, 1), np.array([False, True, True])), {"reduce": "and"},
         np.array([False, True])),
    Case("mul gradient with a zero", "scatter_nd_grad",
         (floats([2]), rows(0, 0), floats([0, 5]), floats([1])), {"reduce": "mul"},
         (floats([0]), floats([10, 0]))),
    Case("ties share", "scatter_nd_grad",
         (floats([4]), rows(0, 0), floats([4, 1]), floats([6])), {"reduce": "max"},
         (floats([3]), floats([3, 0]))),
    Case("negative and repeated indices", "gather_nd_grad",
         ((3,), rows(2, 0, 2, -1), floats([1, 1, 1, 1])), {}, floats([1, 0, 3])),
    Case("shapes stand for x and updates", "scatter_nd_grad",
         ((2,), rows(1, 1), (2,), floats([5, 6])), {"reduce": "mean"},
         (floats([5, 2]), floats([2, 2]))),
    Case("the gradient of an add", "scatter_nd_add_grad",
         (rows(1, -1, 0), (3,), floats([5, 6])), {}, (floats([5, 6]), floats([6, 6, 5]))),
    Case("a scalar x", "scatter_nd_add",
         (floats(1), np.zeros((2, 0), int), floats([2, 3])), {}, floats(6)),
    Case("no rows to skip into", "gather_nd",
         (np.zeros((0, 2), "float32"), rows(0)), {"check_indices": False}, floats([[0, 0]])),
    Case("an int64 index is not cut to 32 bits", "gather_nd",
         (floats([1, 2]), rows(2**32 + 1, -(2**63), 1)), {"check_indices": False},
         floats([0, 0, 2])),
    Case("an int8 index counts back from a long axis", "gather_nd",
         (floats(range(300)), rows(-128, 127, dtype="int8")), {}, floats([172, 127])),
    _one_cell("NaN wins a max", "max", [1, nan, inf], "float32", nan),
    _one_cell("the first of equal zeros stays", "max", [-1, -0.0, 0.0], "float32", -0.0),
    _one_cell("an infinite sum stays infinite", "add", [1, inf, 1], "float64", inf),
    _one_cell("a zero outlasts any run of factors", "mul", [0, *[1e6] * 99], "float32", 0),
    _one_cell("a piece of a product may underflow", "mul", [2**100, *[1] * 32, 2**-90, 2**-90],
              "float32", 2**-80),
    _one_cell("integers wrap", "add", [100, 100, 100], "int8", 44),
    _one_cell("unsigned values compare as such", "max", [1, 2**63, 2], "uint64", 2**63),
    _one_cell("a mean rounds down", "mean", [-1, 0, 0], "int8", -1),
    _one_cell("a mean does not overflow", "mean", [2**63 - 1, 2**63 - 4], "int64", 2**63 - 3),
    _one_cell_gradient("two zeros leave nothing", "mul", [0, 3, 0], [0, 0, 0]),
    _one_cell_gradient("a product that underflows", "mul", [2**-100, 2**-90], [2**-90, 2**-100]),
    _one_cell_gradient("an infinite factor", "mul", [-2, inf, 3], [inf, -6, -inf]),
    _one_cell_gradient("a NaN factor", "mul", [2, nan, 3], [nan, 6, nan]),
    Case("a small dy brings a product back in range", "scatter_nd_grad",
         (floats([2**-80]), rows(0, 0), floats([2**80, 2**80]), floats([2**-100])),
         {"reduce": "mul"}, (floats([2**60]), floats([2**-100, 2**-100]))),
    _one_cell_gradient("NaNs tie", "max", [nan, 7, nan], [0.5, 0, 0.5]),
    _one_cell("a NaN that is left out", "add", [nan, 1, 2], "float32", 3, include_self=False),
    _one_cell("nor does one of floats", "mean", [3e38, 3e38, 3e38, -1e38], "float32", 2e38),
    _one_cell("a mean of the updates", "mean", [9, 1, 2], "int32", 1, include_self=False),
    _one_cell("the lowest can win", "max", [5, -(2**63)], "int64", -(2**63), include_self=False),
    _one_cell("the first of equal zeros", "min", [1, 0.0, -0.0, -0.0], "float64", 0.0),
    _one_cell("opposite infinities", "add", [0, inf, 1, -inf], "float32", nan),
    Case("a cell that is left out does not tie", "scatter_nd_grad",
         (floats([4, 4]), rows(0, 0), floats([4, 1]), floats([6, 7])),
         {"reduce": "max", "include_self": False}, (floats([0, 7]), floats([6, 0]))),
    Case("slices from the end", "index_select",
         (floats([[1, 2, 3], [4, 5, 6]]), np.array([-1, 0])), {"axis": -1},
         floats([[3, 1], [6, 4]])),
    Case("no slices to add into", "index_add",
         (np.zeros((2, 0), "float32"), np.array([1]), floats([[1], [2]])),
         {"axis": 1, "check_indices": False}, np.zeros((2, 0), "float32")),
    Case("an index that is broadcast", "take_along_axis",
         (floats([[1, 2], [3, 4]]), np.array([[1, 1, 0]])), {"axis": 1},
         floats([[2, 2, 1], [4, 4, 3]])),
    Case("a count", "put_along_axis",
         (np.zeros(3, "int64"), np.array([2, 0, 2]), np.array(1)), {"axis": 0, "reduce": "add"},
         np.array([1, 0, 2])),
    Case("a broadcast update sums its gradients", "put_along_axis_grad",
         ((2, 2), np.array([[1, 1]]), (2, 1), floats([[1, 2], [4, 8]])),
         {"axis": 1, "reduce": "add"}, (floats([[1, 2], [4, 8]]), floats([[4], [16]]))),
    Case("an update that goes nowhere", "put_along_axis_grad",
         ((2,), np.zeros(0, int), (), floats([1, 2])), {"axis": 0}, (floats([1, 2]), floats(0))),
)

X, INDEX, UPDATES = np.zeros((2, 3), "float32"), rows(0, 1), np.zeros((2, 3), "float32")

ERRORS = (
    refused("scatter_nd", (X, INDEX, UPDATES[:1]), {}, "x.shape[1:], (2, 3), got (1, 3)"),
    refused("scatter_nd", (X, INDEX, UPDATES.astype("float64")), {},
            "updates must have the dtype of x, float32, got float64"),
    refused("scatter_nd", (X, INDEX.astype("float32"), UPDATES), {},
            "index must have an integer dtype, got float32"),
    refused("scatter_nd", (X, INDEX > 0, UPDATES), {}, "an integer dtype, got bool"),
    refused("scatter_nd", (X, [0, 1], UPDATES), {}, "index must be an array, got (0, 1)"),
    refused("scatter_nd", (X, np.array(0), UPDATES), {}, "index must have shape (..., k), got"),
    refused("scatter_nd", (X, np.array([0, 1, 1]), UPDATES), {}, "pass index[..., None]"),
    refused("scatter_nd", (X, INDEX, UPDATES), {"reduce": "or"},
            "reduce on float32 must be one of 'assign', 'add'"),
    refused("scatter_nd", (X > 0, INDEX, UPDATES > 0), {"reduce": "add"},
            "reduce on bool must be one of 'assign', 'or', 'and', got 'add'"),
    refused("scatter_nd_grad", (X, INDEX, UPDATES, X[:1]), {}, "dy must have the result's shape"),
    refused("scatter_nd_grad", (X.shape, INDEX, UPDATES, X), {"reduce": "max"},
            "x must be an array, got (2, 3)"),
    refused("scatter_nd_add_grad", (INDEX, None, X), {}, "updates must be an array or its shape"),
    refused("gather_nd", (X, INDEX), {"batch_dims": 2}, "batch_dims must be at most 1"),
    refused("gather_nd", (X, INDEX), {"batch_dims": True}, "batch_dims must be an int"),
    refused("gather_nd", (X, INDEX[:1]), {"batch_dims": 1}, "the batch axes of x, (2,), got"),
    refused("gather_nd_grad", (X.shape, INDEX, X[0]), {}, "result's shape, (2, 3), got (3,)"),
    refused("scatter_nd", (X, INDEX, UPDATES), {"include_self": "no"}, "must be True or False"),
    refused("index_select", (X, INDEX), {}, "index must have one axis, got shape (2, 1)"),
    refused("index_select", (X, INDEX[:, 0]), {"axis": -3}, "axis must be from -2 to 1 for x of"),
    refused("index_select", (floats(1), INDEX[:, 0]), {}, "x must have an axis to index"),
    refused("index_select_grad", (X.shape, INDEX[0], X), {}, "result's shape, (1, 3), got (2, 3)"),
    refused("index_add", (X, INDEX[:, 0], UPDATES), {"axis": 1},
            "the index's size on axis 1, (2, 2), got (2, 3)"),
    refused("take_along_axis", (X, INDEX[:, 0]), {"axis": 0}, "index must have the rank of x"),
    refused("take_along_axis", (X, INDEX.T), {"axis": 0}, "x has shape (2, 3), got shape (1, 2)"),
    refused("take_along_axis", (X, INDEX), {}, "missing a required argument: 'axis'"),
    refused("put_along_axis", (X, INDEX, UPDATES[None]), {"axis": 0}, "updates must broadcast to"),
    refused("put_along_axis", (X, INDEX, UPDATES), {"axis": 0.0}, "axis must be an int"),
)

# These depend on the data, so it is a kernel that finds them.
_STRAYS: tuple[tuple[str, tuple[Any, ...], dict[str, Any], str], ...] = (
    ("gather_nd", (X, np.array([[0, 4]])), {}, "index[0, 1] is 4; axis 1 of x has size 3"),
    ("gather_nd", (X, rows(0, -4)), {"batch_dims": 1}, "index[1, 0] is -4; axis 1 of x"),
    ("gather_nd", (X, rows(2**64 - 1, dtype="uint64")), {}, f"index[0, 0] is {2**64 - 1};"),
    ("gather_nd", (X[:, :0], rows(2)), {}, "index[0, 0] is 2; axis 0"),
    ("gather_nd_grad", (X.shape, rows(0, 2**32), X), {}, f"index[1, 0] is {2**32};"),
    ("scatter_nd", (X, rows(1, 2), UPDATES), {}, "so it must be from -2 to 1"),
    ("scatter_nd_add", (X[:0], INDEX, UPDATES), {}, "has size 0, so no index is valid"),
    ("scatter_nd_grad", (X, rows(-3, 5), UPDATES, X), {"reduce": "max"}, "index[0, 0] is -3;"),
    ("scatter_nd_add_grad", (rows(0, 7), UPDATES, X), {}, "index[1, 0] is 7;"),
    ("index_select", (X, np.array([0, 3])), {"axis": 1}, "index[1] is 3; axis 1 of x has size 3"),
    ("index_add", (X, np.array([-3, 0]), UPDATES), {}, "index[0] is -3; axis 0 of x has size 2"),
    ("take_along_axis", (X, rows(0, 5)), {"axis": -1}, "index[1, 0] is 5; axis 1 of x"),
    ("put_along_axis", (X, np.array([[0, 2, 1]]), UPDATES[0]), {"axis": 0}, "index[0, 1] is 2;"),
)
STRAYS = tuple(refused(*row, error=OutOfRangeError) for row in _STRAYS)
# fmt: on

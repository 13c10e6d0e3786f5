"""What the records of the scatter and gather ops have in common."""

from typing import Any

_FORWARD: dict[str, Any] = {"roles": {"index": "index"}, "kit": "phi.testing.scatter:KIT"}

GATHER = _FORWARD | {"linear": True}
SCATTER = _FORWARD | {"shapes": lambda x, *_, **given: [x.shape]}
GATHER_GRAD: dict[str, Any] = {"outputs": ["dx"], "roles": {"x": "shape", "index": "index"}}
SCATTER_GRAD: dict[str, Any] = {
    "outputs": ["dx", "dupdates"],
    "roles": {"x": "shape", "index": "index", "updates": "shape"},
}

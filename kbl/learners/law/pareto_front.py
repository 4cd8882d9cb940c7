"""The trade-off between two costs."""

from collections.abc import Callable, Iterable


def list_pareto_front[T](items: Iterable[T], get_costs: Callable[[T], tuple[float, float]]) -> list[T]:
    """Return the items that no other beats on both costs, by ascending first cost."""
    front: list[T] = []
    for item in sorted(items, key=get_costs):
        if not front or get_costs(item)[1] < get_costs(front[-1])[1]:
            front.append(item)
    return front

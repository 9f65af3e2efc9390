"""Picking rows of what is being learned."""

import torch
from torch import Tensor

_LARGEST_ONE_HOT = 2**25


def pick(values: Tensor, places: Tensor, axis: int = 0) -> Tensor:
    """`index_select`, with a gradient that a GPU finds quickly and reproducibly.

    To add into repeated places in a fixed order, it would sort them. A product needs no such care.
    """
    size = values.shape[axis]
    if values.is_cpu or not values.requires_grad or size * len(places) > _LARGEST_ONE_HOT:
        return values.index_select(axis, places)
    one_hot = places == torch.arange(size, device=places.device)[:, None]
    return (values.movedim(axis, -1) @ one_hot.to(values.dtype)).movedim(-1, axis)

"""Windows cut into patches."""

import math

import torch
from torch import Tensor


def count_patches(length: int, patch_length: int) -> int:
    """How many patches cover `length` steps."""
    return math.ceil(length / patch_length)


def to_patches(x: Tensor, patch_length: int) -> Tensor:
    """From [..., time] to [..., patch, step]; the oldest value pads, so the newest is never lost."""
    if missing := -x.shape[-1] % patch_length:
        x = torch.cat([x[..., :1].expand(*x.shape[:-1], missing), x], -1)
    return x.unflatten(-1, (-1, patch_length))

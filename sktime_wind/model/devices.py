"""Which device to compute on."""

import multiprocessing
import os
import re
from functools import cache

import torch

CPU = torch.device("cpu")


def resolve_device(name: str, fall_back: bool = False) -> torch.device:
    """The device that `name` asks for; with `fall_back`, the CPU stands in for an absent one."""
    wanted = "device must be 'auto', 'cpu', 'cuda' or 'cuda:N'"
    if not isinstance(name, str):
        raise TypeError(f"{wanted}, as a string, not {name!r}.")
    kind, colon, number = name.partition(":")
    if name not in ("auto", "cpu") and (kind != "cuda" or (colon and not number.isdecimal())):
        raise ValueError(f"{wanted}, not {name!r}.")
    count = 0 if name == "cpu" or not torch.cuda.is_available() else torch.cuda.device_count()
    fault = f"torch {torch.__version__} sees {count} CUDA devices"
    for index in [int(number)] if colon else _in_order_of_choice(count):
        if index < count and not (fault := _fault_of(index, os.getpid())):
            return torch.device("cuda", index)
    if kind == "cuda" and not fall_back:
        raise ValueError(
            f"device={name!r} is not available: {fault}. "
            "Use device='auto', or install a CUDA build of torch that supports the card."
        )
    return CPU


def _in_order_of_choice(count: int) -> list[int]:
    """Every card, from the current one. The workers of a pool each begin at another."""
    first = torch.cuda.current_device() if count and torch.cuda.is_initialized() else 0
    if not first and multiprocessing.parent_process() is not None:
        number = re.search(r"\d+$", multiprocessing.current_process().name)
        first = int(number[0]) if number else os.getpid()
    return [(first + offset) % count for offset in range(count)]


@cache
def _fault_of(index: int, process: int) -> str:
    """Why this process cannot use the card, if so: the build lacks its kernels, or a fork lost CUDA."""
    try:
        torch.ones(1, device=torch.device("cuda", index)).exp().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0].rstrip(".")
    return ""

"""Which device to compute on."""

from typing import NamedTuple

import torch

CUDA_OPTIONS = ("graph", "bfloat16", "vmd")


class Compute(NamedTuple):
    """Where one call runs. It is no part of a model, which so opens on any machine."""

    device: torch.device
    cuda_options: tuple[str, ...] = ()

    def uses(self, option: str) -> bool:
        """Whether one of `CUDA_OPTIONS` is in force; a CPU ignores them."""
        return self.device.type == "cuda" and option in self.cuda_options


CPU = Compute(torch.device("cpu"))


def resolve_device(name: str, fall_back: bool = False) -> torch.device:
    """The device that `name` asks for; with `fall_back`, the CPU stands in for an absent one."""
    wanted = "device must be 'auto', 'cpu', 'cuda' or 'cuda:N'"
    if not isinstance(name, str):
        raise TypeError(f"{wanted}, as a string, not {name!r}.")
    kind, colon, number = name.partition(":")
    if name not in ("auto", "cpu") and (kind != "cuda" or (colon and not number.isdecimal())):
        raise ValueError(f"{wanted}, not {name!r}.")
    count = 0 if name == "cpu" or not torch.cuda.is_available() else torch.cuda.device_count()
    if int(number or 0) < count:
        return torch.device("cuda", int(number) if colon else torch.cuda.current_device())
    if kind == "cuda" and not fall_back:
        raise ValueError(
            f"device={name!r} is not available: torch {torch.__version__} sees {count} CUDA devices. "
            "Use device='auto', or install a CUDA build of torch."
        )
    return torch.device("cpu")

"""AdamW, gradient clipping and weight averaging on one flat vector."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ..networks.custom import CustomNetwork
from .recipe import Recipe

# Muon's (Jordan et al., 2024): each round of this odd polynomial brings singular values nearer to 1.
_POLYNOMIAL, _N_ROUNDS = (3.4445, -4.775, 2.0315), 4


class FlatAdamW:
    """A dozen operations a step however many tensors the network has, with no value on the host.

    On these small networks torch.optim's work per tensor is a large part of a step, and its
    first use imports torch's compiler, which takes seconds.

    The recipe's `orthogonal_layers` move along their orthogonalised momentum instead, as in Muon.
    """

    def __init__(
        self,
        network: nn.Module,
        recipe: Recipe,
        steps: int,
        peak_rate: float,
        decay_shares: Mapping[nn.Parameter, float] | None = None,
    ) -> None:
        self.recipe = recipe
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        self.weights = nn.utils.parameters_to_vector(self.parameters).detach()
        self.gradient = torch.zeros_like(self.weights)
        sizes = [parameter.numel() for parameter in self.parameters]
        # cuDNN lays out a recurrent layer's weights in its own way, and a user's layer may rebind its own.
        layers = [layer for layer in network.modules() if isinstance(layer, nn.RNNBase | CustomNetwork)]
        held_apart = {parameter for layer in layers for parameter in layer.parameters()}
        self._apart: list[tuple[Tensor, Tensor]] = []  # each such weight, and its part of the vector
        self.first_moment, self.second_moment, self.moves = (torch.zeros_like(self.weights) for _ in range(3))
        matrices = {own.weight for name, own in network.named_modules() if name in recipe.orthogonal_layers}
        self._matrices: list[list[Tensor]] = []  # of each: its gradient, its momentum and its move
        vectors = self.weights, self.gradient, self.first_moment, self.moves
        for parameter, weights, gradient, *others in zip(
            self.parameters, *(vector.split(sizes) for vector in vectors), strict=True
        ):
            if parameter in matrices:
                self._matrices.append([part.view(-1, *parameter.shape[-2:]) for part in (gradient, *others)])
            if parameter in held_apart:
                self._apart.append((parameter, weights.view_as(parameter)))
            else:
                parameter.data = weights.view_as(parameter)
            parameter.grad = gradient.view_as(parameter)
        shares = [torch.full_like(p, decay_shares[p] if decay_shares else 1) for p in self.parameters]
        self.decay_shares = nn.utils.parameters_to_vector(shares)
        self.average = self.weights.clone()
        self.schedule = _schedule(recipe, steps, peak_rate).to(self.weights)
        self.count = torch.zeros(1, dtype=torch.long, device=self.weights.device)

    def step(self, loss: Tensor) -> None:
        """Move the weights against the clipped gradient of `loss`."""
        gradient = self.gradient.zero_()
        loss.backward()
        gradient /= (gradient.norm() / self.recipe.gradient_limit).clamp(min=1)
        for parameter, view in self._apart:
            view.copy_(parameter.data)
        rate, orthogonal_rate, decay, blend = self.schedule.index_select(0, self.count)[0]
        self.first_moment.lerp_(gradient, 1 - self.recipe.betas[0])
        self.second_moment.lerp_(gradient.square(), 1 - self.recipe.betas[1])
        spread = self.second_moment.sqrt().add_(self.recipe.epsilon)
        torch.div(rate * self.first_moment, spread, out=self.moves)
        for own, momentum, move in self._matrices:
            move.copy_(orthogonal_rate * orthogonalised(momentum.lerp(own, 1 - self.recipe.betas[0])))
        self.weights.addcmul_(self.weights, decay * self.decay_shares).sub_(self.moves)
        self.average.lerp_(self.weights, blend)
        self.count += 1
        self._publish()

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Let the network run on the averaged weights for a moment."""
        current = self.weights.clone()
        self.weights.copy_(self.average)
        self._publish()
        try:
            yield
        finally:
            self.weights.copy_(current)
            self._publish()

    def _publish(self) -> None:
        for parameter, view in self._apart:
            parameter.data.copy_(view)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Matrices [k, row, column] with their singular values about alike, and entries of about 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _POLYNOMIAL
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_N_ROUNDS):
        gram = x.bmm(x.mT)
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x * x.shape[2] ** 0.5


def _schedule(recipe: Recipe, steps: int, peak_rate: float) -> Tensor:
    """For each step: the bias-corrected rate, Muon's, the weights' decay, and their share in the average."""
    rates = torch.full((steps,), peak_rate)
    if recipe.one_cycle:
        done, end = torch.arange(steps) / steps, 1 + recipe.cool_down_margin
        rising = (1 / recipe.warm_up_share) * (done + 1 / steps)
        falling = (end - done) / (end - recipe.warm_up_share)
        rates = peak_rate * torch.minimum(rising, falling).clamp(max=1)
    count = torch.arange(1, steps + 1)
    corrected = rates * (1 - recipe.betas[1] ** count).sqrt() / (1 - recipe.betas[0] ** count)
    blend = (1 / count).clamp(min=1 - recipe.averaging)
    return torch.stack([corrected, recipe.orthogonal_gain * rates, -recipe.weight_decay * rates, blend], 1)

"""Training speed of AD-MIL against a plain one-bag-a-step loop of the same network, and against torchmil.

Needs neither Hydra nor W&B, and uses a GPU if there is one. torchmil is measured if it is installed.
`--convolution` instead measures what the sparse backward pass of mil/cpu_conv.py gains by itself.
"""

import argparse
import statistics
import time
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from fewlabel.data.examples import Bags
from fewlabel.datasets.digit_bags import mnist_bags
from fewlabel.mil.composed import ComposedModule
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.networks import Downsample
from fewlabel.nn.devices import inference_device

DEVICE = inference_device(None)


def now():
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def encoder():
    convs = [nn.Conv2d(1, 20, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*convs, nn.Flatten(), nn.Linear(800, 500), nn.ReLU())


class PlainMIL(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = encoder()
        self.V, self.U, self.w, self.head = (nn.Linear(*size) for size in [(500, 128), (500, 128), (128, 1), (500, 2)])

    def forward(self, bag):
        z = self.encoder(bag)
        a = self.w(self.V(z).tanh() * self.U(z).sigmoid()).softmax(dim=0)
        return self.head(a.T @ z)


def timed_loop(model, batches, loss_of, epochs):
    optimiser = torch.optim.Adam(model.parameters(), 5e-4, weight_decay=1e-4)
    start = now()
    for batch in batches * epochs:
        optimiser.zero_grad()
        loss_of(*batch).backward()
        optimiser.step()
    return (now() - start) / epochs


def plain(bags, y, epochs):
    model = PlainMIL().to(DEVICE)
    batches = list(zip(bags, y[:, None], strict=True))
    return timed_loop(model, batches, lambda bag, label: F.cross_entropy(model(bag), label), epochs)


def torchmil(bags, y, epochs):
    """torchmil's ABMIL on 8 padded bags a step."""
    from torchmil.models import ABMIL

    class PerInstance(nn.Sequential):
        def forward(self, x):
            return super().forward(x.flatten(0, 1)).unflatten(0, x.shape[:2])

    model = ABMIL((10, 1, 28, 28), att_dim=128, gated=True, feat_ext=PerInstance(*encoder())).to(DEVICE)
    pad = nn.utils.rnn.pad_sequence
    groups = [(bags[i : i + 8], y[i : i + 8].float()) for i in range(0, len(bags), 8)]
    batches = [(pad(group, True), pad([bag.new_ones(len(bag)) for bag in group], True), t) for group, t in groups]
    return timed_loop(model, batches, lambda X, mask, t: F.binary_cross_entropy_with_logits(model(X, mask), t), epochs)


class ClockedModule(ComposedModule):
    """Adds up the time in the forward pass, the backward pass and Adam's update. The rest is overhead."""

    spent = 0.0

    def loss_terms(self, batch):
        return self._clock(super().loss_terms, batch)

    def backward(self, loss):
        self._clock(loss.backward)

    def configure_optimizers(self):
        configured = super().configure_optimizers()
        update = configured["optimizer"].step

        def step(closure):
            closure()
            self._clock(update)

        configured["optimizer"].step = step
        return configured

    def _clock(self, function, *arguments):
        start = now()
        value = function(*arguments)
        ClockedModule.spent += now() - start
        return value


def whole_fit(dataset, epochs, **trainer):
    """Seconds an epoch, with the set-up of the trainer, the network and the data counted."""
    start = now()
    BagLearner(trainer={"max_epochs": epochs, **trainer}).fit(dataset.examples, dataset.y)
    return (now() - start) / epochs


def dense_downsample(layer, x):
    return F.max_pool2d(nn.Conv2d.forward(layer, x), 2).relu()


def compare_convolutions(digits, rounds):
    """Print the CPU time of whole fits that differ only in their backward pass, taken in turn."""
    # Random colour patches, of the size of the colon data's.
    patches = Bags.from_list(list(np.random.default_rng(0).integers(0, 256, (40, 32, 3, 27, 27), dtype=np.uint8)))

    def seconds(forward, bags, precision, epochs):
        learner = BagLearner(trainer={"max_epochs": epochs, "precision": precision, "accelerator": "cpu"})
        with patch.object(Downsample, "forward", forward):
            start = time.process_time()
            learner.fit(bags, np.arange(len(bags)) % 2)
        return time.process_time() - start

    sides = (dense_downsample, Downsample.forward)
    for kind, bags in {"grey": digits, "colour": patches}.items():
        for precision in ("32", "bf16-mixed"):
            for side in sides:
                seconds(side, bags, precision, 1)  # warms up the kernels
            dense, sparse = np.array([[seconds(side, bags, precision, 3) for side in sides] for _ in range(rounds)]).T
            gain = dense / sparse
            print(
                f"{kind:7}{precision:11}PyTorch's {np.median(dense):.2f} s, sparse {np.median(sparse):.2f} s: "
                f"{np.median(gain):.2f} x ({gain.min():.2f} to {gain.max():.2f})"
            )


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--threads", type=int, default=1)
    options.add_argument("--rounds", type=int, default=3)
    options.add_argument("--convolution", action="store_true")
    arguments = options.parse_args()
    torch.set_num_threads(arguments.threads)
    dataset = mnist_bags("mnist_bags", 10, 2, 9, n_train=200, n_test=2).whole(0)
    if arguments.convolution:
        compare_convolutions(dataset.examples, arguments.rounds)
        return
    bags = [torch.tensor(bag / np.float32(255), device=DEVICE) for bag in dataset.examples]
    y = torch.tensor(dataset.y, device=DEVICE)
    sides = {
        "plain loop, one bag a step": lambda: plain(bags, y, 3),
        "fewlabel ad_mil": lambda: whole_fit(dataset, 20),
        "fewlabel ad_mil, precision 32": lambda: whole_fit(dataset, 10, precision=32),
    }
    if find_spec("torchmil"):
        sides["torchmil ABMIL, 8 bags a step"] = lambda: torchmil(bags, y, 3)
    whole_fit(dataset, 3)  # warms up the kernels
    rounds = [{name: side() for name, side in sides.items()} for _ in range(arguments.rounds)]
    seconds = {name: statistics.median(one[name] for one in rounds) for name in sides}
    print(f"{torch.cuda.get_device_name() if DEVICE.type == 'cuda' else 'CPU'}, {arguments.threads} thread(s)")
    for name, epoch in seconds.items():
        speedup = seconds["plain loop, one bag a step"] / epoch
        print(f"{name:32}{dataset.examples.sizes.sum() / epoch:9,.0f} instances/s {speedup:6.1f} x")
    with patch("fewlabel.mil.learner.ComposedModule", ClockedModule):
        total = whole_fit(dataset, 20) * 20
    print(f"Lightning, loading and logging: {1 - ClockedModule.spent / total:.1%} of training time")


if __name__ == "__main__":
    main()

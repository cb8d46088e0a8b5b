"""Loading a timm network once, with the arguments that its constructor needs."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Setting, Settings

PREPROCESSING = ("mean", "std", "input_size", "fixed_input_size")  # what is read from a timm model's config


class Pretrained(NamedTuple):
    """A loaded timm network, and the digest by which its features are cached."""

    network: Any
    digest: str  # of its weights, preprocessing and arguments

    def features(self, x: Tensor) -> Tensor:
        """Return a vector for each image.

        If the network gives all its tokens, as Virchow does, that is the class token joined to the patches' mean.
        """
        output = self.network(x)
        if output.ndim != 3:
            return output
        return torch.cat([output[:, 0], output[:, self.network.num_prefix_tokens :].mean(dim=1)], dim=1)


def pretrained(name: str, arguments: Mapping[str, Any] | None) -> Pretrained:
    """Return the network, which is loaded again if it comes from a folder whose files have changed."""
    given = json.dumps(arguments or {}, sort_keys=True)
    if not Path(name).is_dir():
        return _load(name, f"hf-hub:{name}" if "/" in name and ":" not in name else name, given, ())
    files = {path.resolve(): path.stat() for path in sorted(Path(name).iterdir()) if path.is_file()}
    stamps = tuple((path, about.st_size, about.st_mtime_ns, about.st_ctime_ns) for path, about in files.items())
    return _load(name, f"local-dir:{name}", given, stamps)


@lru_cache(maxsize=1)
def _load(name: str, timm_name: str, given: str, stamps: tuple[Any, ...]) -> Pretrained:
    import timm

    arguments = {key: _argument(key, value) for key, value in json.loads(given).items()}
    usual: dict[str, Any] = {"pretrained": True, "num_classes": 0}
    try:
        with torch.random.fork_rng([]):
            network: Any = timm.create_model(timm_name, **usual | arguments).eval()
    except Exception as error:
        raise InputError(
            "Cannot load ",
            Settings({"embedding.model": name}),
            f": {' '.join(str(error).split())[:300]}\nIt must be a timm model on huggingface.co, or a folder that "
            "holds one. If its page gives timm.create_model more arguments, put them in ",
            Setting("embedding.arguments"),
            ".",
        ) from error
    preprocessing = [network.pretrained_cfg.get(key) for key in PREPROCESSING]
    if arguments:
        preprocessing.append(given)
    fingerprint = digest(preprocessing, *(value.numpy() for value in network.state_dict().values()))
    return Pretrained(network.to(memory_format=torch.channels_last), fingerprint)


def _argument(key: str, value: Any) -> Any:
    """A layer is given by name. It is never imported from elsewhere, since a saved model holds these."""
    if not (key.endswith(("_layer", "_fn")) and isinstance(value, str)):
        return value
    import timm

    for module in (timm.layers, nn):
        layer = getattr(module, value.rpartition(".")[2], None)
        made = getattr(layer, "func", layer)  # some are partials
        if isinstance(made, type) and issubclass(made, nn.Module):
            return layer
    raise InputError(
        Setting(f"embedding.arguments.{key}"), f" must name a layer of timm.layers or torch.nn, not {value!r}."
    )

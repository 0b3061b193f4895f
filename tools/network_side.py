"""One side of tools/networks.py's comparison: a network in eager or compiled, in a process of its own."""

from __future__ import annotations

import copy
import os
import time
import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import torch
from torch import Tensor, nn

NETWORKS = ("bert", "vit", "resnet")
PRECISIONS = ("default", "bf16")
SIDES = ("eager", "torch.compile", "fusebench")
# Samples do not interact, so the float64 run needs only those that are compared.
COMPARED_SAMPLES = 2


@dataclass(frozen=True)
class Variant:
    network: str
    precision: str
    side: str
    device: str
    small: bool


def bert(small: bool) -> tuple[nn.Module, Tensor]:
    from transformers import BertConfig, BertModel

    config = BertConfig(num_hidden_layers=2 if small else 12)
    return BertModel(config), torch.randint(config.vocab_size, (2, 32) if small else (32, 512))


def vit(small: bool) -> tuple[nn.Module, Tensor]:
    import timm

    batch, size, depth = (2, 32, 2) if small else (64, 224, 12)
    model = timm.create_model("vit_base_patch16_224", img_size=size, depth=depth)
    return model, torch.randn(batch, 3, size, size)


def resnet(small: bool) -> tuple[nn.Module, Tensor]:
    import timm

    batch, size, blocks = (2, 64, (2, 1, 1, 1)) if small else (128, 224, (3, 4, 6, 3))
    model = timm.create_model("resnet50", layers=blocks)
    # As initialised, each block's last norm gives zeros, which would hide its convolutions' errors.
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.weight.uniform_(0.25, 0.75)
            norm.bias.normal_(0, 0.1)
            norm.running_mean.normal_(0, 0.1)
            norm.running_var.uniform_(0.5, 1.5)
    return model, torch.randn(batch, 3, size, size)


def compared_values(output: Any) -> list[float]:
    """Of the logits, or of BERT's last hidden state."""
    tensor = output if isinstance(output, Tensor) else output.last_hidden_state
    return tensor[:COMPARED_SAMPLES].flatten().tolist()


class Side:
    """Its public methods are the requests that it answers."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.plans: list[str] = []
        torch.manual_seed(1)
        model, x = {"bert": bert, "vit": vit, "resnet": resnet}[variant.network](variant.small)
        self.model, self.x = model.eval().to(variant.device), x.to(variant.device)
        self.forward = self.model
        if variant.side != "eager":
            self.forward = torch.compile(self.model, backend=self._backend())

    def _backend(self) -> Any:
        if self.variant.side == "torch.compile":
            return "inductor"
        import fusebench

        # What backend="fusebench" names, but one that keeps its plans.
        return type(fusebench.backend)(self.plans)

    def _call(self) -> Any:
        # Entered for each call, so that eager too casts its weights every time.
        with torch.autocast(self.variant.device, torch.bfloat16, enabled=self.variant.precision == "bf16"):
            output = self.forward(self.x)
        if self.x.is_cuda:
            torch.cuda.synchronize()
        return output

    def prepare(self) -> dict[str, Any]:
        start = time.perf_counter()
        # Eager waits, so as not to disturb the others while they tune their kernels.
        if self.variant.side == "eager":
            return {}
        self._call()
        return {"compile_s": time.perf_counter() - start} | (
            {"plan": "\n".join(self.plans).splitlines()} if self.plans else {}
        )

    def device_name(self) -> str:
        return torch.cuda.get_device_name() if self.x.is_cuda else "CPU"

    def exact_output(self) -> list[float]:
        x = self.x[:COMPARED_SAMPLES]
        return compared_values(copy.deepcopy(self.model).double()(x.double() if x.is_floating_point() else x))

    def output(self) -> list[float]:
        return compared_values(self._call())

    def milliseconds(self) -> float:
        # The first call pays for taking the device over from another process.
        self._call()
        start = time.perf_counter()
        self._call()
        return 1000 * (time.perf_counter() - start)


def serve(variant: Variant, parent: Connection) -> None:
    """Answers each request with its result and None, or with None and why it failed."""
    os.dup2(2, 1)  # Standard output is for the table.
    try:
        with torch.no_grad():
            side = Side(variant)
            while True:
                parent.send((getattr(side, parent.recv())(), None))
    except EOFError:
        return
    except Exception as error:
        traceback.print_exc()
        parent.send((None, f"{type(error).__name__}: {error}"))

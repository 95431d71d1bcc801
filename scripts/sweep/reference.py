"""Makes a network with seeded weights, its ONNX file and PyTorch's answers for it."""

import contextlib
import math
import os
import runpy
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
from cases import Case
from torch import nn

# Errors are by norm. float32 differs by the order of its sums. float16 may err three times as much
# as PyTorch's own, as depth makes rounding grow.
ALLOWED_ERROR = {"fp32": 1e-3, "tf32": 2e-2, "fp16": 2e-2}
# Where PyTorch's own float16 is worse than this, the case is judged in float32.
WORST_USEFUL_ERROR = 0.03


def relative_error(got: Any, expected: Any) -> float:
    difference = np.asarray(got, np.float64) - expected
    return float(np.linalg.norm(difference) / np.linalg.norm(np.asarray(expected, np.float64)))


def create(name: str, extra_models: Path | None) -> tuple[nn.Module, torch.Tensor]:
    """The network and one sample for it."""
    source, _, short_name = name.rpartition("/")
    if source == "extra":
        network, (sample,) = runpy.run_path(str(extra_models))["MODELS"][short_name]()
        return network, sample
    if source == "tv":
        is_segmenter = short_name in torchvision.models.list_models(torchvision.models.segmentation)
        options = {"weights_backbone": None} if is_segmenter else {}
        return torchvision.models.get_model(short_name, **options), torch.randn(1, 3, 224, 224)
    network = timm.create_model(name, exportable=True)
    return network, torch.randn(1, *network.default_cfg["input_size"])


def first_output(network: nn.Module, x: torch.Tensor) -> Any:
    result = network(x)
    return (result["out"] if isinstance(result, dict) else result).float().cpu().numpy()


def give_every_layer_a_say(network: nn.Module, x: torch.Tensor) -> None:
    """Initial weights suit training: they switch whole branches off, and let activations fade."""
    for tensor in network.parameters():
        if tensor.abs().max() >= 1e-3:
            continue
        is_per_channel = tensor.squeeze().dim() <= 1
        tensor.copy_(0.05 + 0.15 * torch.rand_like(tensor) if is_per_channel else 0.02 * torch.randn_like(tensor))

    def scale_to_one(norm: Any, given: tuple[torch.Tensor]) -> None:
        norm.running_var.fill_(given[0].square().mean().item() + 1e-6)

    norms = [module for module in network.modules() if getattr(module, "running_var", None) is not None]
    for norm in norms:
        # With tiny gains in a row the answer ignores the image, and a TopK has only ties to choose from.
        if norm.weight is not None and norm.weight.abs().max() < 0.05:
            norm.weight.fill_(1)
    hooks = [norm.register_forward_pre_hook(scale_to_one) for norm in norms]
    network(x)
    for hook in hooks:
        hook.remove()


@contextlib.contextmanager
def without_output() -> Iterator[None]:
    """The exporter's C++ prints the whole graph when it fails."""
    terminal = os.dup(1)
    with open(os.devnull, "w") as sink:
        os.dup2(sink.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(terminal, 1)
        os.close(terminal)


def export(network: nn.Module, x: torch.Tensor, path: Path) -> None:
    with without_output():
        try:
            torch.onnx.export(network, (x,), path, input_names=["x"], opset_version=17, dynamo=False)
        except RuntimeError:
            torch.onnx.export(network, (x,), path, input_names=["x"], dynamo=True, verbose=False)


def error_of_float16(network: nn.Module, x: torch.Tensor, expected: Any) -> float:
    """0 if PyTorch cannot run the network so."""
    try:
        error = relative_error(first_output(network.half(), x.half() if x.is_floating_point() else x), expected)
    except RuntimeError:
        return 0
    return error if math.isfinite(error) else math.inf


def prepare(case: Case, folder: Path, device: str, extra_models: Path | None) -> tuple[Any, str, float]:
    """Writes model.onnx and x.npy. Gives the answer, the precision to judge in and the error allowed."""
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    network, sample = create(case.network, extra_models)
    network = network.eval().to(device)
    x = sample.repeat_interleave(case.batch, 0).to(device)
    if x.is_floating_point():
        x = torch.randn_like(x)
    give_every_layer_a_say(network, x)
    expected = first_output(network, x)
    if not np.isfinite(expected).all() or not expected.any():
        raise ValueError("PyTorch's own answer is zero or not finite")
    np.save(folder / "x.npy", x.cpu().numpy())
    export(network, x, folder / "model.onnx")

    own_error = error_of_float16(network, x, expected) if case.precision == "fp16" else 0
    torch.cuda.empty_cache()
    if own_error > WORST_USEFUL_ERROR:
        return expected, "fp32", ALLOWED_ERROR["fp32"]
    return expected, case.precision, max(ALLOWED_ERROR[case.precision], 3 * own_error)

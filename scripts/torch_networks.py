"""Builds the networks that check_models.py checks, and exports them to ONNX with PyTorch."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from numpy.typing import NDArray
from torch import nn

Inputs = dict[str, NDArray[Any]]


class Positional(nn.Module):  # type: ignore[misc, unused-ignore]
    """Calls a network with named inputs, and picks tensors from the dictionary that it returns."""

    def __init__(self, network: nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.network, self.inputs, self.outputs = network, inputs, outputs

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.network(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(results[name] for name in self.outputs)


def resnet50(pretrained: bool) -> nn.Module:
    return timm.create_model("hf-hub:timm/resnet50.a1_in1k" if pretrained else "resnet50", pretrained=pretrained)


def vit(pretrained: bool) -> nn.Module:
    kind = transformers.ViTForImageClassification
    config = transformers.ViTConfig(num_labels=1000)
    network = kind.from_pretrained("google/vit-base-patch16-224") if pretrained else kind(config)
    return Positional(network, ["pixel_values"], ["logits"])


def detr(pretrained: bool) -> nn.Module:
    kind = transformers.DetrForObjectDetection
    config = transformers.DetrConfig(num_labels=91, backbone_config=transformers.ResNetConfig(out_features=["stage4"]))
    network = kind.from_pretrained("facebook/detr-resnet-50") if pretrained else kind(config)
    return Positional(network, ["pixel_values"], ["logits", "pred_boxes"])


def minilm(pretrained: bool) -> nn.Module:
    kind = transformers.BertModel
    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    network = kind.from_pretrained("sentence-transformers/all-MiniLM-L6-v2") if pretrained else kind(config)
    return Positional(network, ["input_ids", "attention_mask", "token_type_ids"], ["last_hidden_state"])


def fcn_resnet50(_: bool) -> nn.Module:
    return Positional(torchvision.models.segmentation.fcn_resnet50(weights_backbone=None), ["x"], ["out"])


BUILDERS: dict[str, Callable[[bool], nn.Module]] = {
    "resnet50": resnet50,
    "vit": vit,
    "detr": detr,
    "minilm": minilm,
    "fcn_resnet50": fcn_resnet50,
    "convnext_tiny": lambda _: torchvision.models.convnext_tiny(),
    "shufflenet_v2": lambda _: torchvision.models.shufflenet_v2_x1_0(),
}


def adopt_statistics(norm: Any, inputs: tuple[torch.Tensor]) -> None:
    norm.running_mean.copy_(inputs[0].mean((0, 2, 3)))
    norm.running_var.copy_(inputs[0].var((0, 2, 3)) + 0.01)


def randomize(network: nn.Module, examples: tuple[torch.Tensor, ...]) -> None:
    """Gives every layer a say and activations of about 1.

    The libraries' own initial weights suit training: they silence whole branches, and make attention uniform.
    """
    hooks = []
    for module in network.modules():
        is_batch_norm = hasattr(module, "running_mean")
        ends_branch = isinstance(module, nn.BatchNorm2d) and not module.weight.any()
        for name, tensor in [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]:
            if name == "bias":
                # After a batch norm it keeps most units active, or rounding errors would grow from layer to layer.
                tensor.normal_(1.0 if is_batch_norm and not ends_branch else 0.0, 0.1)
            elif name == "layer_scale" or (name == "weight" and ends_branch):
                tensor.uniform_(0.2, 0.5)
            elif name == "weight" and tensor.dim() == 1:
                tensor.uniform_(0.6, 1.0)
            elif name == "weight" and not isinstance(module, nn.Embedding):
                tensor.normal_(0.0, tensor[0].numel() ** -0.5)
                tensor -= tensor.mean(tuple(range(1, tensor.dim())), keepdim=True)
        if is_batch_norm:
            hooks.append(module.register_forward_pre_hook(adopt_statistics))
    network(*examples)
    for hook in hooks:
        hook.remove()


def export(name: str, exporter: str, pretrained: bool, samples: list[Inputs], path: Path) -> None:
    """A size that differs between the samples is left free."""
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    network = BUILDERS[name](pretrained).eval()
    first = samples[0]
    example = tuple(torch.from_numpy(value) for value in first.values())
    free = {
        key: {
            axis: f"size{axis}"
            for axis in range(value.ndim)
            if any(s[key].shape[axis] != value.shape[axis] for s in samples)
        }
        for key, value in first.items()
    }
    if not pretrained:
        alike = samples[:1] if any(free.values()) else samples
        randomize(network, tuple(torch.from_numpy(np.concatenate([s[key] for s in alike])) for key in first))

    options: dict[str, Any] = {"dynamo": exporter == "dynamo"}
    if exporter == "torchscript":
        options |= {"dynamic_axes": free, "opset_version": 11 if name == "fcn_resnet50" else 17}
    elif any(free.values()):
        options["dynamic_shapes"] = (tuple(free.values()),)
    torch.onnx.export(network, example, path, input_names=list(first), verbose=False, **options)

"""Makes the networks of bench/gpu.py with seeded weights. Each takes one tensor and gives one."""

import torch
from export_models import IMAGE_MODELS, seeded_model
from torch import Tensor, nn

TIMM_NAMES = {
    "convnext_tiny": "convnext_tiny",
    "dinov2_b": "vit_base_patch14_dinov2",
    "swin_t": "swin_tiny_patch4_window7_224",
}


class FirstOutput(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, given: Tensor) -> Tensor:
        return self.network(given)[0]


def from_transformers(name: str) -> nn.Module:
    import transformers

    match name:
        case "sam_b":
            return transformers.SamVisionModel(transformers.SamVisionConfig(initializer_range=0.02))
        case "bert_384":
            return transformers.BertModel(transformers.BertConfig())
        case "depth_anything_s":
            return transformers.DepthAnythingForDepthEstimation(transformers.DepthAnythingConfig())
        case "whisper_base":
            sizes = {"d_model": 512, "encoder_layers": 6, "encoder_attention_heads": 8, "encoder_ffn_dim": 2048}
            config = transformers.WhisperConfig(**sizes, decoder_attention_heads=8)
            return transformers.WhisperModel(config).encoder
    raise ValueError(f"there is no network called {name}")


def from_timm(name: str) -> nn.Module:
    import timm

    return timm.create_model(TIMM_NAMES[name])


def detector(name: str, example: Tensor) -> nn.Module:
    from ultralytics.nn.tasks import DetectionModel

    network = DetectionModel(f"{name}.yaml", verbose=False)
    # As in `seeded_model`: statistics from a real pass keep the activations from fading.
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.3, 0.7)
            nn.init.uniform_(layer.bias, 0.2, 0.6)
            layer.momentum = 1.0
    with torch.no_grad():
        network.train()(example)
    head = network.model[-1]
    head.export, head.format = True, "onnx"
    return network.eval().fuse(verbose=False)


def seeded_network(name: str, example: Tensor) -> nn.Module:
    if name in IMAGE_MODELS:
        return seeded_model(name, example)
    if name.startswith("yolo"):
        return detector(name, example)
    if name in TIMM_NAMES:
        return from_timm(name).eval()
    return FirstOutput(from_transformers(name)).eval()

#!/usr/bin/env python3
"""Writes facebook/detr-resnet-50 from the Hugging Face hub as ONNX for one size, and its labels beside it."""

import argparse
from pathlib import Path

import numpy as np
from hub_model import HubModelWriter, Shape

REPOSITORY = "facebook/detr-resnet-50"
BACKBONE = "model.backbone.conv_encoder.model"
BLOCKS_PER_STAGE = (3, 4, 6, 3)
STRIDE, CHANNELS, HEADS, LAYERS, QUERIES, CLASSES = 32, 256, 8, 6, 100, 91


def sine_positions(rows: int, columns: int) -> np.ndarray:
    """For each cell, waves of its row and then of its column."""

    def waves(count: int) -> np.ndarray:
        angles = np.arange(1, count + 1)[:, None] / count * 2 * np.pi / 10000 ** np.linspace(0, 1, 64, endpoint=False)
        return np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(count, CHANNELS // 2)

    halves = [waves(rows).repeat(columns, axis=0), np.tile(waves(columns), (rows, 1))]
    return np.concatenate(halves, axis=1).astype(np.float32)


class DetrWriter(HubModelWriter):
    def backbone_layer(self, x: str, convolution: str, norm: str, stride: int = 1) -> str:
        return self.normalised_convolution(x, convolution, f"{BACKBONE}.{convolution}", f"{BACKBONE}.{norm}", stride)

    def relu(self, x: str) -> str:
        return self.add("Relu", f"{x}.relu", x)

    def reshape(self, x: str, *shape: int) -> str:
        return self.add("Reshape", f"{x}.reshaped", x, self.constant(f"{x}.shape", np.array(shape)))

    def transpose(self, x: str, *order: int) -> str:
        return self.add("Transpose", f"{x}.transposed", x, perm=order)

    def backbone(self, x: str) -> str:
        x = self.relu(self.backbone_layer(x, "conv1", "bn1", stride=2))
        x = self.add("MaxPool", "pool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(BLOCKS_PER_STAGE, 1):
            for block in range(blocks):
                name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
                y = self.relu(self.backbone_layer(x, f"{name}.conv1", f"{name}.bn1"))
                y = self.relu(self.backbone_layer(y, f"{name}.conv2", f"{name}.bn2", stride))
                y = self.backbone_layer(y, f"{name}.conv3", f"{name}.bn3")
                if block == 0:
                    x = self.backbone_layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
                x = self.relu(self.add("Add", name, y, x))
        return self.add("Conv", "projection", x, "model.input_projection.weight", "model.input_projection.bias")

    def linear(self, x: str, module: str, name: str = "") -> str:
        weights = self.constant(f"{module}.columns", self.weights[f"{module}.weight"].T)
        return self.add("Add", name or f"{module}.sum", self.add("MatMul", module, x, weights), f"{module}.bias")

    def norm(self, x: str, module: str) -> str:
        return self.add("LayerNormalization", module, x, f"{module}.weight", f"{module}.bias")

    def attention(self, x: str, positions: str, memory: str, memory_positions: str, module: str) -> str:
        def heads(tokens: str, part: str, *order: int) -> str:
            projected = self.linear(tokens, f"{module}.{part}_proj")
            return self.transpose(self.reshape(projected, 1, -1, HEADS, CHANNELS // HEADS), *order)

        queries = heads(self.add("Add", f"{module}.asking", x, positions), "q", 0, 2, 1, 3)
        keys = heads(self.add("Add", f"{module}.asked", memory, memory_positions), "k", 0, 2, 3, 1)
        scale = self.constant("scale", np.array((CHANNELS // HEADS) ** -0.5, np.float32))
        scores = self.add("Mul", f"{module}.scaled", self.add("MatMul", f"{module}.scores", queries, keys), scale)
        shares = self.add("Softmax", f"{module}.shares", scores)
        mixed = self.add("MatMul", f"{module}.mixed", shares, heads(memory, "v", 0, 2, 1, 3))
        y = self.linear(self.reshape(self.transpose(mixed, 0, 2, 1, 3), 1, -1, CHANNELS), f"{module}.out_proj")
        return self.norm(self.add("Add", module, x, y), f"{module}_layer_norm")

    def feed_forward(self, x: str, module: str) -> str:
        y = self.linear(self.relu(self.linear(x, f"{module}.fc1")), f"{module}.fc2")
        return self.norm(self.add("Add", module, x, y), f"{module}.final_layer_norm")

    def network(self, image: str, height: int, width: int) -> None:
        memory = self.transpose(self.reshape(self.backbone(image), 1, CHANNELS, -1), 0, 2, 1)
        cells = self.constant("cells", sine_positions(-(-height // STRIDE), -(-width // STRIDE)))
        for module in (f"model.encoder.layers.{layer}" for layer in range(LAYERS)):
            memory = self.feed_forward(self.attention(memory, cells, memory, cells, f"{module}.self_attn"), module)

        x = self.constant("start", np.zeros((1, QUERIES, CHANNELS), np.float32))
        queries = "model.query_position_embeddings.weight"
        for module in (f"model.decoder.layers.{layer}" for layer in range(LAYERS)):
            x = self.attention(x, queries, x, queries, f"{module}.self_attn")
            x = self.feed_forward(self.attention(x, queries, memory, cells, f"{module}.encoder_attn"), module)
        x = self.norm(x, "model.decoder.layernorm")

        self.linear(x, "class_labels_classifier", "logits")
        for layer in range(2):
            x = self.relu(self.linear(x, f"bbox_predictor.layers.{layer}"))
        self.add("Sigmoid", "pred_boxes", self.linear(x, "bbox_predictor.layers.2"))


def write_detr(path: Path, height: int = 512, width: int = 768) -> Path:
    """Writes the model to `path`, and returns the path of its labels."""
    writer = DetrWriter(REPOSITORY)
    writer.network("pixel_values", height, width)
    inputs: dict[str, Shape] = {"pixel_values": [1, 3, height, width]}
    return writer.save(path, inputs, {"logits": [1, QUERIES, CLASSES + 1], "pred_boxes": [1, QUERIES, 4]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    parser.add_argument("--size", type=int, nargs=2, default=(512, 768), metavar=("HEIGHT", "WIDTH"))
    arguments = parser.parse_args()
    write_detr(arguments.output, *arguments.size)

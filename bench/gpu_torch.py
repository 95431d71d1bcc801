"""PyTorch's part of bench/gpu.py: it exports the models, gives their float32 outputs, and is three of the peers."""

import contextlib
import copy
import dataclasses
import functools
import math
import operator
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from export_models import IMAGE_MODELS, export_image_model
from gpu_networks import seeded_network
from gpu_rows import MODELS, Figure, Row
from torch import Tensor, fx, nn
from torch.fx.experimental.optimization import fuse as fold_batch_norms

TOLERANCE = 0.1  # only to see that a peer computes the model at all
SHORTEST_WINDOW_SECONDS = 0.01

Call = Callable[[], Tensor]


def distinct_samples(row: Row) -> Tensor:
    """Plain noise would give all samples much the same output, and so hide a mix-up among them."""
    generator = torch.Generator().manual_seed(1)
    shape = row.shape
    if MODELS[row.model].takes_tokens:
        return torch.randint(1000, 20000, shape, generator=generator)
    per_channel = (*shape[:2], *[1] * (len(shape) - 2))
    contrast = 0.5 + torch.rand(per_channel, generator=generator)
    brightness = torch.rand(per_channel, generator=generator) - 0.5
    return torch.randn(shape, generator=generator) * contrast + brightness


class ConvolutionWithRelu(nn.Module):
    """Convolution, bias, an optional addend and ReLU in one call of cuDNN."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.window = (layer.stride, layer.padding, layer.dilation, layer.groups)

    def forward(self, image: Tensor, addend: Tensor | None = None) -> Tensor:
        if addend is None:
            return torch.cudnn_convolution_relu(image, self.weight, self.bias, *self.window)
        return torch.cudnn_convolution_add_relu(image, self.weight, addend, 1.0, self.bias, *self.window)


def fuse_relus(network: fx.GraphModule) -> fx.GraphModule:
    def layer_of(node: Any) -> Any:
        return network.get_submodule(node.target) if isinstance(node, fx.Node) and node.op == "call_module" else None

    def can_fuse(node: Any) -> bool:
        return isinstance(layer_of(node), nn.Conv2d) and layer_of(node).groups == 1 and len(node.users) == 1

    for node in list(network.graph.nodes):
        if node.target is not nn.functional.relu and not isinstance(layer_of(node), nn.ReLU):
            continue
        operand = node.args[0]
        is_sum = operand.target is operator.add and len(operand.users) == 1
        convolution, *addend = sorted(operand.args, key=can_fuse, reverse=True) if is_sum else [operand]
        if not can_fuse(convolution):
            continue
        name = f"{convolution.name}_with_relu"
        network.add_submodule(name, ConvolutionWithRelu(layer_of(convolution)))
        node.op, node.target, node.args, node.kwargs = "call_module", name, (convolution.args[0], *addend), {}
        for unused in [operand, convolution] if is_sum else [convolution]:
            network.graph.erase_node(unused)
    network.recompile()
    return network


def converted(given: Tensor, dtype: torch.dtype) -> Tensor:
    if not given.is_floating_point():
        return given
    layout = torch.channels_last if given.dim() == 4 else torch.preserve_format
    return given.to(dtype=dtype, memory_format=layout)


def peer_call(peer: str, row: Row, model: nn.Module, image: Tensor) -> Call:
    """Float32 NCHW or tokens in, and float32 out, both on the device."""
    network: Any = copy.deepcopy(model)
    if peer == "eager":
        return functools.partial(network.to(image.device), image)
    # Only torchvision's networks can be traced. The others have no batch norm, or come with it folded.
    is_rewritten = peer == "cudnn" and row.model in IMAGE_MODELS
    if is_rewritten:
        network = fold_batch_norms(network, inplace=True)
    dtype = torch.float16 if row.precision == "fp16" else torch.float32
    network = network.to(image.device, dtype=dtype, memory_format=torch.channels_last)
    if is_rewritten and image.is_cuda:
        network = fuse_relus(network)

    def whole_call(given: Tensor) -> Tensor:
        return network(converted(given, dtype)).float()

    return functools.partial(torch.compile(whole_call) if peer == "compile" else whole_call, image)


def captured(call: Call) -> Call:
    """As one CUDA graph."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        for _ in range(3):
            call()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        output = call()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


def sustained_ms(call: Call, wait: Callable[[], None], warm_up_seconds: float) -> float:
    """By the method of `ingot bench`."""

    def seconds_for(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return time.perf_counter() - start

    seconds_for(1)
    latencies: list[float] = []
    while sum(latencies) < warm_up_seconds:
        latencies.append(seconds_for(1))
    calls = math.ceil(SHORTEST_WINDOW_SECONDS / statistics.median(latencies))
    times: list[float] = []
    while len(times) < 9:
        if (elapsed := seconds_for(calls)) < SHORTEST_WINDOW_SECONDS:
            calls *= 2
        else:
            times.append(1000 * elapsed / calls)
    return statistics.median(times)


def prepare(row: Row, device: str, exports: bool) -> tuple[nn.Module, Tensor]:
    """Writes the row's files, and gives its model and input."""
    torch.manual_seed(0)
    example = distinct_samples(dataclasses.replace(row, batch=1))
    model = seeded_network(row.model, example)
    if exports:
        export_image_model(model, example, partial := row.onnx.with_suffix(".partial"), free_batch=True)
        partial.replace(row.onnx)
    image = distinct_samples(row).to(device)
    np.save(row.input, image.cpu().numpy())
    torch.backends.cudnn.allow_tf32 = False
    with torch.no_grad():
        np.save(row.expected, peer_call("eager", row, model, image)().cpu().numpy())
    torch.backends.cudnn.allow_tf32 = True
    torch.backends.cuda.matmul.allow_tf32 = row.precision == "tf32"
    return model, image


class Peers:
    """Those of one row. Making them compiles them, and may share the GPU with others."""

    def __init__(self, row: Row, peers: list[str], device: str, exports: bool) -> None:
        self.row, self.on_gpu = row, device == "cuda"
        self.calls: dict[str, Call] = {}
        self.errors: dict[str, Exception] = {}
        model, image = prepare(row, device, exports)
        torch.set_grad_enabled(False)
        for peer in peers:
            try:
                self.calls[peer] = peer_call(peer, row, model, image)
                self.calls[peer]()
            except Exception as error:
                self.errors[peer] = error
        self._wait()

    def time(self, peer: str, warm_up_seconds: float) -> Figure:
        if peer in self.errors:
            raise self.errors[peer]
        # cuDNN's own guesses can beat the algorithms that it benchmarks, so a peer gets the better of the two.
        guessed = self._time(peer, warm_up_seconds)
        # PyTorch remembers the algorithms by thread, so a new one picks them afresh, now that the GPU is idle.
        torch.backends.cudnn.benchmark = True
        with ThreadPoolExecutor(1) as thread:
            benchmarked = thread.submit(self._time, peer, warm_up_seconds).result()
        torch.backends.cudnn.benchmark = False
        return min(guessed, benchmarked, key=lambda figure: figure["ms"])

    def _time(self, peer: str, warm_up_seconds: float) -> Figure:
        torch.set_grad_enabled(False)
        call = self.calls[peer]
        if self.on_gpu and peer != "eager":
            # A model that copies from the host on its way cannot be captured.
            with contextlib.suppress(RuntimeError):
                call = captured(call)
        ms = sustained_ms(call, self._wait, warm_up_seconds)
        figure = {"ms": ms, "captured": call is not self.calls[peer], "version": str(torch.__version__)}
        return figure | self.row.judge(call().cpu().numpy(), TOLERANCE)

    def _wait(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

"""An inference engine for Caffe and ONNX models, on NVIDIA GPUs and CPUs."""

from . import onnxruntime
from ._classifier import Classifier, Outcome, Prediction
from ._context import Binding, Context
from ._detector import Detection, Detector, Keypoint, Mask
from ._engine import Engine
from ._evaluation import Evaluation, evaluate
from ._frames import Frame
from ._native import Error
from ._native import version as _version
from ._options import Options, Preprocessing
from ._segmenter import Segmenter
from ._video import Video, VideoFrame, VideoWriter

__all__ = [
    "Binding",
    "Classifier",
    "Context",
    "Detection",
    "Detector",
    "Engine",
    "Error",
    "Evaluation",
    "Frame",
    "Keypoint",
    "Mask",
    "Options",
    "Outcome",
    "Prediction",
    "Preprocessing",
    "Segmenter",
    "Video",
    "VideoFrame",
    "VideoWriter",
    "evaluate",
    "onnxruntime",
]
__version__ = _version()

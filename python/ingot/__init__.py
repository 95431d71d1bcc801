"""An inference engine for Caffe and ONNX models, on NVIDIA GPUs and CPUs."""

from ._classifier import Classifier, Outcome, Prediction
from ._context import Binding, Context
from ._engine import Engine
from ._native import Error
from ._native import version as _version
from ._options import Options, Preprocessing

__all__ = ["Binding", "Classifier", "Context", "Engine", "Error", "Options", "Outcome", "Prediction", "Preprocessing"]
__version__ = _version()

#pragma once

#include <string>

/// Small programs in the styles of TensorRT's generations. They are C++11, and see TensorRT's
/// headers alone. Each builds a model, takes it through a plan, and runs `batch` samples on memory
/// that the device can reach. It returns the output's dimensions as text, or nothing after a
/// failure.
namespace generations {

std::string first(const char* prototxt, int batch, float* input, float* output);
std::string seventh(const char* prototxt, int batch, float* input, float* output);
std::string eighth(const char* onnx, int batch, float* input, float* output);
std::string tenth(const char* onnx, int batch, float* input, float* output);

}  // namespace generations

#pragma once

#include <deque>

#include "NvOnnxParser.h"
#include "support.h"

namespace ingot::trt {

struct ParserError final : nvonnxparser::IParserError {
  ParserError(nvonnxparser::ErrorCode kind, std::string text, int index = -1, Layer layer = {})
      : kind(kind), text(std::move(text)), index(index), layer(std::move(layer)) {}

  nvonnxparser::ErrorCode code() const noexcept override { return kind; }
  const char* desc() const noexcept override { return text.c_str(); }
  int node() const noexcept override { return index; }
  const char* nodeName() const noexcept override { return layer.name.c_str(); }
  const char* nodeOperator() const noexcept override { return layer.op.c_str(); }

  nvonnxparser::ErrorCode kind;
  std::string text;
  int index;
  Layer layer;
};

/// Implements the list of errors that the parser and its refitter have.
template <class Interface>
class WithErrors : public Interface {
 public:
  int32_t getNbErrors() const noexcept override { return static_cast<int32_t>(errors_.size()); }
  const ParserError* getError(int32_t index) const noexcept override {
    return guarded(*this, "getError", [&] { return &element(errors_, index, "error"); });
  }
  void clearErrors() noexcept override { errors_.clear(); }

 protected:
  void note(const ParserError& error) {
    errors_.push_back(error);
    report(*this, Level::kERROR, error.text);
  }

 private:
  std::deque<ParserError> errors_;
};

/// External data is looked for beside `path`, else in the working folder.
Network read_onnx(const void* model, size_t size, const char* path);
Network read_onnx_file(const char* path);

}  // namespace ingot::trt

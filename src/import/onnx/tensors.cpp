#include "import/onnx/tensors.h"

#include <charconv>
#include <fstream>
#include <optional>

#include "core/limits.h"
#include "core/narrow_types.h"
#include "core/shape.h"
#include "core/types.h"
#include "import/onnx/model.pb.h"
#include "ops/arrays.h"
#include "ops/onnx_types.h"

namespace ingot::onnx {
namespace {

namespace fs = std::filesystem;

struct ExternalData {
  std::string location;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
};

uint64_t parse_count(const TensorProto::Entry& entry) {
  const std::string& text = entry.value();
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size())
    fail("the {} of its external data is '{}', which is not a number of bytes", entry.key(), text);
  return count;
}

ExternalData external_data_of(const TensorProto& proto) {
  ExternalData data;
  for (const TensorProto::Entry& entry : proto.external_data()) {
    if (entry.key() == "location") data.location = entry.value();
    if (entry.key() == "offset") data.offset = parse_count(entry);
    if (entry.key() == "length") data.length = parse_count(entry);
  }
  if (data.location.empty()) fail("its external data has no location");
  return data;
}

/// A model may come from anyone, so neither `..` nor a link may lead it to the user's other files.
fs::path file_inside(const fs::path& folder, const std::string& location) {
  std::error_code error;
  const fs::path root =
      fs::weakly_canonical(fs::absolute(folder.empty() ? "." : folder, error), error);
  const fs::path file = fs::weakly_canonical(root / location, error);
  if (error)
    fail("cannot read external data '{}': {}", (folder / location).string(), error.message());
  const fs::path relative = file.lexically_relative(root);
  if (relative.empty() || *relative.begin() == "..")
    fail("external data '{}' leads outside the model's folder '{}'; put the file itself there",
         location, root.string());
  return file;
}

size_t byte_count(const TensorType& type) { return element_count(type.shape) * size_of(type.type); }

void check_length(const TensorType& type, uint64_t bytes) {
  if (bytes != byte_count(type))
    fail("it is {} {}, which takes {} bytes, but has {}", to_string(type.type),
         to_string(type.shape), byte_count(type), bytes);
}

Tensor read_external(const TensorType& type, const ExternalData& data, const fs::path& folder) {
  const fs::path path = file_inside(folder, data.location);
  const size_t bytes = byte_count(type);
  check_length(type, data.length.value_or(bytes));
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) fail("cannot read external data '{}': {}", path.string(), error.message());
  if (data.offset > size || bytes > size - data.offset)
    fail("external data '{}' has {} bytes, too few for {} at offset {}", path.string(), size, bytes,
         data.offset);
  Tensor tensor(type.type, type.shape);
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(static_cast<std::streamoff>(data.offset))
           .read(tensor.data<char>(), std::streamsize(bytes)))
    fail("cannot read external data '{}': {}", path.string(),
         std::generic_category().message(errno));
  return tensor;
}

Tensor read_raw(const TensorType& type, const std::string& bytes) {
  check_length(type, bytes.size());
  Tensor tensor(type.type, type.shape);
  bytes.copy(tensor.data<char>(), bytes.size());
  return tensor;
}

template <class T>
Tensor read_list(const TensorType& type, const google::protobuf::RepeatedField<T>& values) {
  if (values.size() != element_count(type.shape))
    fail("it is {}, but has {} values", to_string(type.shape), values.size());
  Tensor tensor(type_of<T>(), type.shape);
  std::copy(values.begin(), values.end(), tensor.data<T>());
  return tensor.cast(type.type);
}

Tensor read_elements(const TensorProto& proto, const TensorType& type, const fs::path& folder) {
  if (proto.is_external()) return read_external(type, external_data_of(proto), folder);
  if (!proto.raw_data().empty()) return read_raw(type, proto.raw_data());
  switch (type.type) {
    case DataType::float32: return read_list(type, proto.float_data());
    case DataType::float64: return read_list(type, proto.double_data());
    case DataType::int64: return read_list(type, proto.int64_data());
    case DataType::uint32:
    case DataType::uint64: return read_list(type, proto.uint64_data());
    case DataType::float16:
      return ops::compute("BitCast",
                          {read_list({DataType::uint16, type.shape}, proto.int32_data())},
                          {{"to", to_onnx_type(DataType::float16)}});
    default: return read_list(type, proto.int32_data());
  }
}

/// The file has the elements' bits as unsigned integers, and fills each byte from its low bits.
Tensor read_narrow(const TensorProto& proto, const TensorType& type, const fs::path& folder) {
  const int bits = bits_of(type.type);
  const int64_t per_word = std::max(8 / bits, 1);
  const DataType word = bits > 8 ? DataType::uint16 : DataType::uint8;
  const Tensor words =
      read_elements(proto, {word, {ceil_div(element_count(type.shape), per_word)}}, folder);
  if (per_word == 1) return {type.type, type.shape, words.data(), std::make_shared<Tensor>(words)};
  const Tensor tensor(type.type, type.shape);
  const int mask = (1 << bits) - 1;
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.data<uint8_t>()[i] =
        (words.data<uint8_t>()[i / per_word] >> (i % per_word * bits)) & mask;
  return tensor;
}

}  // namespace

Tensor read_tensor(const TensorProto& proto, const fs::path& folder) {
  const DataType type = from_onnx_type(proto.data_type());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  if (is_narrow(type)) return read_narrow(proto, {type, shape}, folder);
  // A byte of the file may be any number, and a bool only 0 or 1.
  const DataType stored = type == DataType::boolean ? DataType::uint8 : type;
  return read_elements(proto, {stored, shape}, folder).cast(type);
}

Tensor take_tensor(TensorProto& proto, const fs::path& folder) {
  const TensorType type{from_onnx_type(proto.data_type()),
                        {proto.dims().begin(), proto.dims().end()}};
  const bool is_as_in_memory = type.type != DataType::boolean && bits_of(type.type) >= 8;
  if (proto.is_external() || !is_as_in_memory) return read_tensor(proto, folder);
  if (!proto.raw_data().empty()) {
    check_length(type, proto.raw_data().size());
    const std::shared_ptr<std::string> bytes(proto.release_raw_data());
    return {type.type, type.shape, bytes->data(), bytes};
  }
  const bool is_float_list = type.type == DataType::float32 && !proto.float_data().empty() &&
                             proto.float_data_size() == element_count(type.shape);
  if (!is_float_list) return read_tensor(proto, folder);
  const auto values = std::make_shared<google::protobuf::RepeatedField<float>>();
  values->Swap(proto.mutable_float_data());
  return {type.type, type.shape, values->mutable_data(), values};
}

Tensor read_tensor(const SparseTensorProto& proto, const fs::path& folder) {
  const Tensor values = read_tensor(proto.values(), folder);
  const Tensor indices = read_tensor(proto.indices(), folder);
  const Shape shape(proto.dims().begin(), proto.dims().end());
  if (element_count(shape) > kMostMadeUpElements)
    fail("it is {}, but the limit for a sparse tensor is {} elements", to_string(shape),
         kMostMadeUpElements);
  const Tensor zeros(values.type(), shape);
  if (indices.shape().size() != 1) return ops::compute("ScatterND", {zeros, indices, values});
  return ops::compute("ScatterElements", {zeros.reshaped({zeros.size()}), indices, values})
      .reshaped(zeros.shape());
}

}  // namespace ingot::onnx

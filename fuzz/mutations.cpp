#include "mutations.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/empty.pb.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <random>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace ingot::fuzz {
namespace {

namespace protobuf = google::protobuf;
using protobuf::UnknownField;

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }

  static void change_bytes(std::string& bytes, size_t room) {
    const size_t size = bytes.size();
    bytes.resize(std::max(room, size));
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }

  /// Overwrites an aligned number, so that offsets stay right.
  void change_in_place(std::string& bytes) {
    const size_t width = std::array{1, 4, 8, 8}[below(4)];
    const uint64_t value = below(8) == 0 ? real() : integer();
    if (bytes.size() >= width)
      std::memcpy(&bytes[below(bytes.size() / width) * width], &value, width);
  }

  /// Changes one field of a serialised message, at any depth. It needs no schema: whatever parses
  /// is a message.
  void change_message(std::string& message) {
    Parts parts;
    collect(message, parts, 0);
    size_t chosen = below(parts.size() + 1);
    change_field(message, chosen, parts, 0);
  }

  /// Goes through the binary form, with the schema that the library has registered.
  void change_prototxt(std::string& text) {
    const auto* type =
        protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName("ingot.caffe.Net");
    const std::unique_ptr<protobuf::Message> net(
        protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
    const protobuf::LogSilencer quiet;
    protobuf::TextFormat::Parser parser;
    parser.AllowUnknownField(true);
    if (!parser.ParseFromString(text, net.get())) return change_bytes(text, text.size() + 8);
    std::string message = net->SerializeAsString();
    change_message(message);
    net->ParsePartialFromString(message);
    net->DiscardUnknownFields();
    protobuf::TextFormat::PrintToString(*net, &text);
  }

 private:
  /// The number and bytes of each field, with no bytes for a number.
  using Parts = std::vector<std::pair<int, std::string>>;
  static constexpr int kDeepest = 12;

  /// Small, or near a power of two.
  uint64_t integer() {
    if (below(3) > 0) return below(12) - 3;
    const uint64_t value =
        (uint64_t{1} << (below(2) ? below(64) : std::array{31, 32, 63}[below(3)])) + below(3) - 1;
    return below(4) == 0 ? -value : value;
  }

  uint32_t real() {
    constexpr float kValues[] = {0,    1,     -1,     0.5f,     3,         1e-9f, 1e-42f,
                                 1e9f, 3e38f, -3e38f, INFINITY, -INFINITY, NAN};
    return std::bit_cast<uint32_t>(kValues[below(std::size(kValues))]);
  }

  static void collect(const std::string& message, Parts& parts, int depth) {
    protobuf::UnknownFieldSet fields;
    if (depth > kDeepest || !fields.ParseFromString(message)) return;
    for (int i = 0; i < fields.field_count(); ++i) {
      const UnknownField& field = fields.field(i);
      const bool has_bytes = field.type() == UnknownField::TYPE_LENGTH_DELIMITED;
      parts.emplace_back(field.number(), has_bytes ? field.length_delimited() : "");
      if (has_bytes) collect(field.length_delimited(), parts, depth + 1);
    }
  }

  /// Counts `skipped` down in the order of `collect`. Gives whether it reached the field.
  bool change_field(std::string& message, size_t& skipped, const Parts& parts, int depth) {
    protobuf::UnknownFieldSet fields;
    if (depth > kDeepest || !fields.ParseFromString(message)) return false;
    for (int i = 0; i < fields.field_count(); ++i) {
      UnknownField& field = *fields.mutable_field(i);
      if (skipped-- == 0)
        change(fields, i, parts);
      else if (field.type() != UnknownField::TYPE_LENGTH_DELIMITED ||
               !change_field(*field.mutable_length_delimited(), skipped, parts, depth + 1))
        continue;
      protobuf::Empty holder;
      holder.GetReflection()->MutableUnknownFields(&holder)->Swap(&fields);
      return holder.SerializeToString(&message);
    }
    return false;
  }

  void change(protobuf::UnknownFieldSet& fields, int index, const Parts& parts) {
    constexpr int kMostNewNumber = 20;
    UnknownField& field = *fields.mutable_field(index);
    switch (below(10)) {
      case 0: return fields.DeleteSubrange(index, 1);
      case 1: return fields.AddField(UnknownField(field));
      case 2: return fields.AddVarint(1 + below(kMostNewNumber), integer());
      case 3: return fields.AddFixed32(1 + below(kMostNewNumber), real());
    }
    if (field.type() == UnknownField::TYPE_VARINT) field.set_varint(integer());
    if (field.type() == UnknownField::TYPE_FIXED32) field.set_fixed32(real());
    if (field.type() != UnknownField::TYPE_LENGTH_DELIMITED) return;
    std::string& bytes = *field.mutable_length_delimited();
    if (below(6) == 0) return change_bytes(bytes, bytes.size() + 8);
    if (bytes.size() % 4 == 0 && below(2) == 0) return change_in_place(bytes);
    // Another field of this number is most likely a thing of the same kind, such as a tensor's
    // name.
    for (int tries = 0; tries < 32; ++tries)
      if (const auto& [number, other] = parts[below(parts.size())]; number == field.number())
        bytes = other;
  }

  std::minstd_rand random_;
};

}  // namespace

std::string mutated(std::string bytes, Target::Form form, size_t room, unsigned seed) {
  Mutator mutator(seed);
  if (form == Target::Form::plain || mutator.below(8) == 0) {
    Mutator::change_bytes(bytes, room);
  } else if (form == Target::Form::fixed_layout) {
    mutator.change_in_place(bytes);
  } else if (form == Target::Form::protobuf) {
    mutator.change_message(bytes);
  } else {
    const size_t end = std::min(bytes.find('\0'), bytes.size());
    std::string prototxt = bytes.substr(0, end);
    std::string caffemodel = bytes.substr(std::min(end + 1, bytes.size()));
    !caffemodel.empty() && mutator.below(2) == 0 ? mutator.change_message(caffemodel)
                                                 : mutator.change_prototxt(prototxt);
    return caffemodel.empty() ? prototxt : prototxt + '\0' + caffemodel;
  }
  return bytes;
}

}  // namespace ingot::fuzz

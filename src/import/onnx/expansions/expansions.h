#pragma once

#include <map>

#include "import/onnx/expansion.h"

// Operators that Ingot spells in others, which have fast kernels and fuse with their neighbours.
namespace ingot::onnx {

using Expander = void (*)(Expansion&);
/// By the operator's name, with its domain.
using Expanders = std::map<std::string, Expander, std::less<>>;

void add_attention_expanders(Expanders& table);
void add_container_expanders(Expanders& table);
void add_detection_expanders(Expanders& table);
void add_dynamic_quantization_expanders(Expanders& table);
void add_fusion_expanders(Expanders& table);
void add_loss_expanders(Expanders& table);
void add_normalization_expanders(Expanders& table);
void add_packed_weight_expanders(Expanders& table);
void add_qlinear_expanders(Expanders& table);
void add_random_expanders(Expanders& table);
void add_withdrawn_expanders(Expanders& table);

/// For a form of a standard operator that takes several of today's nodes. Null for any other node.
Expander expander_of_old_form(const Node& node, int64_t opset);

/// Softmax or one of its kin over all the axes of a named tensor from `axis` on, as before
/// opset 13. `x` has the shape of that tensor.
Name flattening_softmax(Expansion& e, const std::string& op, const Name& x, const Name& named,
                        int64_t axis);

/// An activation by its operator's name, which may be a withdrawn one.
Name activation(Expansion& e, const std::string& op, const Name& x, const Attributes& parameters);

}  // namespace ingot::onnx

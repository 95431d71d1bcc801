#pragma once

#include <array>

#include "ingot/network.h"
#include "vision/pipeline/preprocess.h"

namespace ingot::vision {

/// A row of ResizeImages' "layouts".
using LayoutRow = std::array<int64_t, 7>;
LayoutRow layout_row(const Image& image, size_t offset, const Preprocessing& preprocessing,
                     const Layout& layout);

/// Does what `preprocess` does, for a batch. Its inputs are "pixels", any number of bytes, and
/// "layouts".
Network preprocess_network(const Preprocessing& preprocessing, const TensorType& input);

}  // namespace ingot::vision

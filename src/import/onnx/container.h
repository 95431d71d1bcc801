#pragma once

#include <string>
#include <vector>

namespace ingot::onnx {

/// A sequence or an optional. These exist only in the importer, which spells them in tensors.
struct Container {
  /// What `tensors` are.
  enum class Form {
    optional_tensor,  ///< the one tensor, or none
    list,             ///< the items
    stack,            ///< one tensor, whose rows are the items
    slices,           ///< one tensor, and the bounds that cut it into the items along `axis`
    joined,           ///< the items' concatenation along `axis`, for a node that wants just that
    appended,         ///< in a loop's body, the items that this iteration has added
  };

  Form form = Form::list;
  std::vector<std::string> tensors;
  int64_t axis = 0;
  /// A boolean scalar. Empty if the value is sure to be there.
  std::string is_present;
};

}  // namespace ingot::onnx

#pragma once

#include <string_view>

namespace ingot::fuzz {

/// Takes bytes through one reader, and as far towards a running engine as they go.
struct Target {
  /// What the bytes look like, which says how best to mutate them.
  enum class Form { plain, protobuf, prototxt, fixed_layout };

  std::string_view name;
  Form form;
  void (*feed)(std::string_view bytes);

  /// An ingot::Error is a right answer to any bytes, and is dropped. Any other exception is a
  /// finding.
  void try_on(std::string_view bytes) const;
};

/// The target that an argument `--target=NAME` names. Without one it lists the names, and exits.
const Target& chosen_target(int count, char** arguments);

}  // namespace ingot::fuzz

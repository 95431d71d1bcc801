#pragma once

#include <stdexcept>

#define INGOT_API __attribute__((visibility("default")))

namespace ingot {

/// Every failure of the library. The message names the file, layer or tensor, what arrived and what
/// was expected.
class INGOT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace ingot

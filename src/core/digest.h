#pragma once

#include <memory>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace ingot {

/// A 128-bit XXH3 of a sequence of fields. It guards against accidents, not attackers.
class Digest {
 public:
  Digest();

  /// Each field's length counts too, so ("ab", "c") and ("a", "bc") differ.
  Digest& add(std::string_view bytes);
  Digest& add(int64_t number);

  /// 32 hexadecimal digits.
  std::string hex() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

}  // namespace ingot

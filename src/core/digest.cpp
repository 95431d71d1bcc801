#include "core/digest.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace ingot {

Digest::Digest() : state_(XXH3_createState(), XXH3_freeState) { XXH3_128bits_reset(state_.get()); }

Digest& Digest::add(std::string_view bytes) {
  add(static_cast<int64_t>(bytes.size()));
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Digest& Digest::add(int64_t number) {
  XXH3_128bits_update(state_.get(), &number, sizeof(number));
  return *this;
}

std::string Digest::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace ingot

#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ingot {

static_assert(std::endian::native == std::endian::little,
              "plans are little-endian, and their weights are used in place");

/// The first bytes of a plan. The description follows at once, and the weights at the next multiple
/// of 64. Every version keeps these fields, so that damage is never mistaken for another version.
struct PlanHeader {
  static constexpr std::array<char, 8> kMagic = {'\x89', 'I', 'N', 'G', 'O', 'T', '\r', '\n'};
  static constexpr uint32_t kVersion = 1;
  static constexpr int64_t kWeightAlignment = 64;

  std::array<char, 8> magic = kMagic;
  uint64_t checksum = 0;
  /// Of the whole plan.
  uint64_t length = 0;
  uint32_t version = kVersion;
  uint32_t description_bytes = 0;

  uint64_t weights_offset() const;
};

/// Whether the bytes begin like an engine file of NVIDIA's.
bool is_tensorrt_plan(std::string_view bytes);

/// What `PlanHeader::checksum` must be: the XXH3 of all that comes after it. The first piece holds
/// the header.
uint64_t checksum_of(std::vector<std::string_view> pieces);

/// Throws unless `plan` is a whole, undamaged plan of a version that this release reads.
PlanHeader verified_header(std::string_view plan);

}  // namespace ingot

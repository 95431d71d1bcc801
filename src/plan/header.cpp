#include "plan/header.h"

#include <xxhash.h>

#include <cstddef>
#include <cstring>

#include "core/error.h"
#include "core/shape.h"
#include "plan/plan.h"

namespace ingot {

bool is_tensorrt_plan(std::string_view bytes) {
  return bytes.starts_with("ptrt") || bytes.starts_with("ftrt");
}

uint64_t PlanHeader::weights_offset() const {
  return round_up(sizeof(PlanHeader) + description_bytes, kWeightAlignment);
}

bool is_plan(std::string_view bytes) {
  return bytes.starts_with({PlanHeader::kMagic.data(), PlanHeader::kMagic.size()});
}

uint64_t checksum_of(std::vector<std::string_view> pieces) {
  pieces.front().remove_prefix(offsetof(PlanHeader, length));
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_64bits_reset(state.get());
  for (const std::string_view piece : pieces)
    XXH3_64bits_update(state.get(), piece.data(), piece.size());
  return XXH3_64bits_digest(state.get());
}

PlanHeader verified_header(std::string_view plan) {
  if (is_tensorrt_plan(plan))
    fail(
        "this engine was built by NVIDIA's TensorRT, which alone can read it; build a plan from "
        "the ONNX or Caffe model");
  if (plan.empty()) fail("the plan is empty; build it again");
  if (!is_plan(plan)) fail("this is not an Ingot plan; make one with `ingot build`");

  PlanHeader header;
  if (plan.size() < sizeof(header))
    fail("the plan is cut short after {} bytes; copy or build it again", plan.size());
  std::memcpy(&header, plan.data(), sizeof(header));
  if (plan.size() != header.length)
    fail("the plan is {}: it has {} bytes, and should have {}; copy or build it again",
         plan.size() < header.length ? "cut short" : "damaged", plan.size(), header.length);
  if (header.checksum != checksum_of({plan}))
    fail("the plan is damaged: its checksum is wrong; copy or build it again");
  if (header.version > PlanHeader::kVersion)
    fail(
        "the plan has format version {}, and this Ingot reads up to {}; upgrade Ingot, or build "
        "the plan with this one",
        header.version, PlanHeader::kVersion);
  if (header.version == 0 || header.weights_offset() > header.length)
    fail("the plan's header is malformed");
  return header;
}

}  // namespace ingot

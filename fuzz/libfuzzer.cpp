// The functions that libFuzzer and AddressSanitizer call.
#include <cstdint>

#include "mutations.h"
#include "targets.h"

namespace {
const ingot::fuzz::Target* target = nullptr;
}

#pragma GCC visibility push(default)
extern "C" {

/// A few bytes may rightly ask for gigabytes. Denying them is quicker, and tests the paths that run
/// out of memory.
const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=32";
}

int LLVMFuzzerInitialize(int* count, char*** arguments) {
  target = &ingot::fuzz::chosen_target(*count, *arguments);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target->try_on({reinterpret_cast<const char*>(data), size});
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  char* const bytes = reinterpret_cast<char*>(data);
  return ingot::fuzz::mutated({bytes, size}, target->form, room, seed).copy(bytes, room);
}
}
#pragma GCC visibility pop

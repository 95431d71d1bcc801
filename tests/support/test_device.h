#pragma once

#include <cstdlib>

#include "ingot/device.h"

namespace ingot::test {

/// Where tests of whole engines run: INGOT_TEST_DEVICE, else the CPU.
inline Device test_device() {
  const char* name = std::getenv("INGOT_TEST_DEVICE");
  return Device::parse(name ? name : "cpu");
}

}  // namespace ingot::test

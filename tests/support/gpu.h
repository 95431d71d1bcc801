#pragma once

#include <gtest/gtest.h>

#include "ingot/device.h"

#define SKIP_WITHOUT_GPU() \
  if (ingot::cuda_device_count() == 0) GTEST_SKIP() << "there is no GPU"

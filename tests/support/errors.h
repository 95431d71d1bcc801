#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ingot/error.h"

/// Expects `statement` to throw an ingot::Error whose message holds `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<ingot::Error>(testing::HasSubstr(text)))

#pragma once

#include <new>
#include <stdexcept>

#include "core/error.h"

namespace ingot {

/// Runs `action`. If a standard container gets no memory, that is an Error like any other failure.
template <class Action>
decltype(auto) reporting_exhaustion(Action&& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    fail("out of host memory");
  } catch (const std::length_error&) {
    fail("out of host memory");
  }
}

}  // namespace ingot

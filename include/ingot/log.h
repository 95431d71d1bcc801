#pragma once

#include <functional>
#include <string_view>

#include "ingot/error.h"

namespace ingot {

enum class Severity { warning, note, detail };

using LogSink = std::function<void(Severity, std::string_view message)>;

/// Sends the library's messages to `sink`, one at a time. Without a sink they are dropped: the
/// library never prints.
INGOT_API void set_log_sink(LogSink sink);

/// Passes a message to the sink.
INGOT_API void log(Severity severity, std::string_view message);

/// While it lives, the messages of the calling thread go to `sink` instead.
class INGOT_API ScopedLogSink {
 public:
  explicit ScopedLogSink(LogSink sink);
  ~ScopedLogSink();
  ScopedLogSink(const ScopedLogSink&) = delete;
  ScopedLogSink& operator=(const ScopedLogSink&) = delete;

 private:
  LogSink sink_;
  const LogSink* outer_;
};

}  // namespace ingot

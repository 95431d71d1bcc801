#include "ingot/log.h"

#include <mutex>
#include <utility>

namespace ingot {
namespace {

struct SharedSink {
  std::recursive_mutex mutex;
  LogSink sink;
};

SharedSink& shared_sink() {
  static auto* shared =
      new SharedSink;  // never destroyed, as engines in static storage may outlive it
  return *shared;
}

thread_local const LogSink* scoped_sink = nullptr;

}  // namespace

void set_log_sink(LogSink sink) {
  const std::lock_guard lock(shared_sink().mutex);
  shared_sink().sink = std::move(sink);
}

void log(Severity severity, std::string_view message) {
  const std::lock_guard lock(shared_sink().mutex);
  const LogSink& sink = scoped_sink ? *scoped_sink : shared_sink().sink;
  if (sink) sink(severity, message);
}

ScopedLogSink::ScopedLogSink(LogSink sink)
    : sink_(std::move(sink)), outer_(std::exchange(scoped_sink, &sink_)) {}

ScopedLogSink::~ScopedLogSink() { scoped_sink = outer_; }

}  // namespace ingot

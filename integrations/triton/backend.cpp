// The functions that Triton calls.
#include <malloc.h>

#include "ingot/log.h"
#include "instance.h"

namespace ingot::triton {
namespace {

void log_to_server(Severity severity, std::string_view message) {
  TRITONSERVER_LogLevel level = TRITONSERVER_LOG_VERBOSE;
  if (severity == Severity::note) level = TRITONSERVER_LOG_INFO;
  if (severity == Severity::warning) level = TRITONSERVER_LOG_WARN;
  if (!TRITONSERVER_LogIsEnabled(level)) return;
  TRITONSERVER_Error* error =
      TRITONSERVER_LogMessage(level, "ingot", 0, std::string(message).c_str());
  if (error) TRITONSERVER_ErrorDelete(error);
}

Model* state_of(TRITONBACKEND_Model* model) {
  void* state = nullptr;
  check(TRITONBACKEND_ModelState(model, &state));
  return static_cast<Model*>(state);
}

Instance* state_of(TRITONBACKEND_ModelInstance* instance) {
  void* state = nullptr;
  check(TRITONBACKEND_ModelInstanceState(instance, &state));
  return static_cast<Instance*>(state);
}

}  // namespace
}  // namespace ingot::triton

using namespace ingot::triton;

TRITONSERVER_Error* TRITONBACKEND_Initialize(TRITONBACKEND_Backend*) {
  return as_error([] {
    uint32_t major = 0;
    uint32_t minor = 0;
    check(TRITONBACKEND_ApiVersion(&major, &minor));
    if (major != TRITONBACKEND_API_VERSION_MAJOR)
      fail("this Triton has version {}.{} of the backend API, but Ingot was built for {}", major,
           minor, TRITONBACKEND_API_VERSION_MAJOR);
    ingot::set_log_sink(log_to_server);
  });
}

TRITONSERVER_Error* TRITONBACKEND_Finalize(TRITONBACKEND_Backend*) {
  return as_error([] { ingot::set_log_sink(nullptr); });
}

TRITONSERVER_Error* TRITONBACKEND_ModelInitialize(TRITONBACKEND_Model* model) {
  return as_error([&] {
    auto state = std::make_unique<Model>(model);
    check(TRITONBACKEND_ModelSetState(model, state.get()));
    state.release();
  });
}

TRITONSERVER_Error* TRITONBACKEND_ModelFinalize(TRITONBACKEND_Model* model) {
  return as_error([&] {
    delete state_of(model);
    // The next model loads on another thread, whose heap could not use this one's free memory.
    malloc_trim(0);
  });
}

TRITONSERVER_Error* TRITONBACKEND_ModelInstanceInitialize(TRITONBACKEND_ModelInstance* instance) {
  return as_error([&] {
    TRITONBACKEND_Model* model = nullptr;
    check(TRITONBACKEND_ModelInstanceModel(instance, &model));
    auto state = std::make_unique<Instance>(instance, *state_of(model));
    check(TRITONBACKEND_ModelInstanceSetState(instance, state.get()));
    state.release();
  });
}

TRITONSERVER_Error* TRITONBACKEND_ModelInstanceFinalize(TRITONBACKEND_ModelInstance* instance) {
  return as_error([&] { delete state_of(instance); });
}

TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(TRITONBACKEND_ModelInstance* instance,
                                                       TRITONBACKEND_Request** requests,
                                                       uint32_t count) {
  // An error from here leaves the requests to Triton, so it can come only before they are served.
  return as_error([&] {
    std::vector<Request> batch(requests, requests + count);
    state_of(instance)->serve(batch);
  });
}

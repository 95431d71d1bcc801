#include "ingot/c.h"

#include <fmt/format.h>

#include <array>
#include <cstdio>

#include "ingot/ingot.h"
#include "ingot/log.h"
#include "named_options.h"

struct IngotOptions {
  ingot::Options options;
};

struct IngotEngine {
  ingot::Engine engine;
  std::string device = to_string(engine.device());
};

struct IngotContext {
  ingot::Context context;
  /// The one that was asked for last.
  ingot::Shape shape;
};

struct IngotBuffer {
  ingot::Buffer buffer;
};

struct IngotStream {
  ingot::Stream stream;
};

namespace {

static_assert(INGOT_BFLOAT16 == static_cast<int>(ingot::DataType::bfloat16));
static_assert(INGOT_MEMORY_MAPPED == static_cast<int>(ingot::MemoryKind::mapped));
static_assert(INGOT_FREE == ingot::kFree);

struct InvalidArgument : ingot::Error {
  using Error::Error;
};

/// It is a fixed array, as noting that memory has run out must not need any.
thread_local std::array<char, 4096> last_error;

IngotStatus failure(IngotStatus status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

/// No exception may reach C.
template <class Action>
IngotStatus attempt(Action action) noexcept {
  try {
    action();
    return INGOT_OK;
  } catch (const InvalidArgument& error) {
    return failure(INGOT_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return failure(INGOT_FAILED, error.what());
  } catch (...) {
    return failure(INGOT_FAILED, "a callback threw an exception");
  }
}

template <class T>
T* not_null(T* pointer, const char* name) {
  if (!pointer) throw InvalidArgument(fmt::format("'{}' is null", name));
  return pointer;
}
#define GIVEN(pointer) not_null(pointer, #pointer)

/// The place for the result is checked first, so that nothing is made in vain.
template <class Handle, class Make>
IngotStatus create(Handle** result, Make make) {
  return attempt([&] {
    Handle*& place = *GIVEN(result);
    place = new Handle{make()};
  });
}

template <class T>
void set_if_wanted(T* result, std::type_identity_t<T> value) {
  if (result) *result = value;
}

ingot::Shape shape_of(const int64_t* sizes, size_t rank) {
  return rank == 0 ? ingot::Shape() : ingot::Shape(GIVEN(sizes), sizes + rank);
}

void give_shape(IngotContext& context, ingot::Shape shape, const int64_t** sizes, size_t* rank) {
  context.shape = std::move(shape);
  set_if_wanted(sizes, context.shape.data());
  set_if_wanted(rank, context.shape.size());
}

ingot::Options or_default(const IngotOptions* options) {
  return options ? options->options : ingot::Options();
}

const std::vector<ingot::Binding>& bindings_of(const IngotEngine* engine, IngotRole role) {
  return role == INGOT_INPUT ? GIVEN(engine)->engine.inputs() : GIVEN(engine)->engine.outputs();
}

}  // namespace

const char* ingot_version() {
  static const std::string version(ingot::version());
  return version.c_str();
}

const char* ingot_last_error() { return last_error.data(); }

size_t ingot_type_size(IngotType type) {
  const auto known = static_cast<ingot::DataType>(type);
  return known <= ingot::DataType::uint2 ? size_of(known) : 0;
}

void ingot_set_log_sink(void (*sink)(void*, int, const char*), void* user) {
  const auto pass_on = [=](ingot::Severity severity, std::string_view message) {
    sink(user, static_cast<int>(severity), std::string(message).c_str());
  };
  ingot::set_log_sink(sink ? ingot::LogSink(pass_on) : nullptr);
}

IngotStatus ingot_options_create(IngotOptions** options) {
  return create(options, [] { return ingot::Options(); });
}

void ingot_options_destroy(IngotOptions* options) { delete options; }

IngotStatus ingot_options_set(IngotOptions* options, const char* name, const char* value) {
  return attempt([&] {
    try {
      ingot::integrations::set_option(GIVEN(options)->options, GIVEN(name), GIVEN(value));
    } catch (const ingot::Error& error) {
      throw InvalidArgument(error.what());
    }
  });
}

IngotStatus ingot_options_set_shape(IngotOptions* options, const char* input, const int64_t* sizes,
                                    size_t rank) {
  return attempt([&] {
    const std::string name = GIVEN(input);
    const ingot::Shape shape = shape_of(sizes, rank);
    GIVEN(options)->options.shapes.resize(1);
    options->options.shapes[0][name] = shape;
  });
}

IngotStatus ingot_engine_open(const char* path, const IngotOptions* options, IngotEngine** engine) {
  return create(engine, [&] { return ingot::Engine::open(GIVEN(path), or_default(options)); });
}

IngotStatus ingot_engine_deserialize(const void* plan, size_t bytes, const IngotOptions* options,
                                     IngotEngine** engine) {
  return create(
      engine, [&] { return ingot::Engine::deserialize(GIVEN(plan), bytes, or_default(options)); });
}

void ingot_engine_destroy(IngotEngine* engine) { delete engine; }

IngotStatus ingot_engine_save(const IngotEngine* engine, const char* path) {
  return attempt([&] { GIVEN(engine)->engine.save(GIVEN(path)); });
}

IngotStatus ingot_engine_device(const IngotEngine* engine, const char** device) {
  return attempt([&] { *GIVEN(device) = GIVEN(engine)->device.c_str(); });
}

IngotStatus ingot_engine_count(const IngotEngine* engine, IngotRole role, size_t* count) {
  return attempt([&] { *GIVEN(count) = bindings_of(engine, role).size(); });
}

IngotStatus ingot_engine_binding(const IngotEngine* engine, IngotRole role, size_t position,
                                 const char** name, IngotType* type, const int64_t** sizes,
                                 size_t* rank) {
  return attempt([&] {
    const std::vector<ingot::Binding>& bindings = bindings_of(engine, role);
    if (position >= bindings.size())
      throw InvalidArgument(fmt::format("there is no {} {}: the engine has {}",
                                        role == INGOT_INPUT ? "input" : "output", position,
                                        bindings.size()));
    const ingot::Binding& binding = bindings[position];
    set_if_wanted(name, binding.name.c_str());
    set_if_wanted(type, static_cast<IngotType>(binding.type));
    set_if_wanted(sizes, binding.shape.data());
    set_if_wanted(rank, binding.shape.size());
  });
}

IngotStatus ingot_context_create(const IngotEngine* engine, IngotContext** context) {
  return create(context, [&] { return GIVEN(engine)->engine.create_context(); });
}

void ingot_context_destroy(IngotContext* context) { delete context; }

IngotStatus ingot_context_set_shape(IngotContext* context, const char* input, const int64_t* sizes,
                                    size_t rank) {
  return attempt([&] { GIVEN(context)->context.set_shape(GIVEN(input), shape_of(sizes, rank)); });
}

IngotStatus ingot_context_max_shape(IngotContext* context, const char* name, const int64_t** sizes,
                                    size_t* rank) {
  return attempt([&] {
    IngotContext& own = *GIVEN(context);
    give_shape(own, own.context.max_shape(GIVEN(name)), sizes, rank);
  });
}

IngotStatus ingot_context_result_shape(IngotContext* context, const char* output,
                                       const int64_t** sizes, size_t* rank) {
  return attempt([&] {
    IngotContext& own = *GIVEN(context);
    give_shape(own, own.context.result_shape(GIVEN(output)), sizes, rank);
  });
}

IngotStatus ingot_context_bind(IngotContext* context, const char* name, void* address) {
  return attempt([&] { GIVEN(context)->context.bind(GIVEN(name), address); });
}

IngotStatus ingot_context_execute(IngotContext* context) {
  return attempt([&] { GIVEN(context)->context.execute(); });
}

IngotStatus ingot_context_enqueue(IngotContext* context, void* stream) {
  return attempt([&] { GIVEN(context)->context.enqueue(stream); });
}

IngotStatus ingot_context_synchronize(IngotContext* context, void* stream) {
  return attempt([&] { GIVEN(context)->context.synchronize(stream); });
}

IngotStatus ingot_buffer_create(const IngotEngine* engine, IngotMemory kind, size_t bytes,
                                IngotBuffer** buffer) {
  return create(buffer, [&] {
    if (kind > INGOT_MEMORY_MAPPED) throw InvalidArgument("'kind' is no kind of memory");
    return ingot::Buffer(GIVEN(engine)->engine.device(), static_cast<ingot::MemoryKind>(kind),
                         bytes);
  });
}

void ingot_buffer_destroy(IngotBuffer* buffer) { delete buffer; }

void* ingot_buffer_data(const IngotBuffer* buffer) {
  return buffer ? buffer->buffer.data() : nullptr;
}

IngotStatus ingot_stream_create(const IngotEngine* engine, IngotStream** stream) {
  return create(stream, [&] { return ingot::Stream(GIVEN(engine)->engine.device()); });
}

void ingot_stream_destroy(IngotStream* stream) { delete stream; }

void* ingot_stream_handle(const IngotStream* stream) {
  return stream ? stream->stream.handle() : nullptr;
}

IngotStatus ingot_stream_copy(IngotStream* stream, void* to, const void* from, size_t bytes) {
  return attempt([&] { GIVEN(stream)->stream.copy(GIVEN(to), GIVEN(from), bytes); });
}

IngotStatus ingot_stream_synchronize(IngotStream* stream) {
  return attempt([&] { GIVEN(stream)->stream.synchronize(); });
}

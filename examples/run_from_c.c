/* Runs a model on ones, and prints the first numbers of each float32 output.
 *
 *     example_c model.onnx [OPTION VALUE]...
 */
#include <ingot/c.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostBindings = 64, kMostPrinted = 4 };

static void check(IngotStatus status) {
  if (status == INGOT_OK) return;
  fprintf(stderr, "%s\n", ingot_last_error());
  exit(1);
}

static size_t count_of(const int64_t* sizes, size_t rank) {
  size_t count = 1;
  for (size_t axis = 0; axis < rank; ++axis) count *= sizes[axis] > 0 ? (size_t)sizes[axis] : 0;
  return count;
}

/* Binds memory that both the host and the device can reach. Gives the number of bindings. */
static size_t bind_all(const IngotEngine* engine, IngotContext* context, IngotRole role,
                       IngotBuffer** buffers) {
  size_t bindings = 0;
  check(ingot_engine_count(engine, role, &bindings));
  if (bindings > kMostBindings) {
    fprintf(stderr, "this example takes at most %d inputs and outputs\n", kMostBindings);
    exit(1);
  }
  for (size_t i = 0; i < bindings; ++i) {
    const char* name = NULL;
    IngotType type = INGOT_FLOAT32;
    const int64_t* sizes = NULL;
    size_t rank = 0;
    check(ingot_engine_binding(engine, role, i, &name, &type, NULL, NULL));
    check(ingot_context_max_shape(context, name, &sizes, &rank));
    const size_t count = count_of(sizes, rank);
    const size_t bytes = count * ingot_type_size(type);
    check(ingot_buffer_create(engine, INGOT_MEMORY_MAPPED, bytes, &buffers[i]));

    void* data = ingot_buffer_data(buffers[i]);
    for (size_t byte = 0; byte < bytes; ++byte) ((char*)data)[byte] = 0;
    for (size_t j = 0; j < count && type == INGOT_FLOAT32; ++j) ((float*)data)[j] = 1;
    check(ingot_context_bind(context, name, data));
  }
  return bindings;
}

static void print_output(const IngotEngine* engine, IngotContext* context, size_t position,
                         const float* values) {
  const char* name = NULL;
  IngotType type = INGOT_FLOAT32;
  const int64_t* sizes = NULL;
  size_t rank = 0;
  check(ingot_engine_binding(engine, INGOT_OUTPUT, position, &name, &type, NULL, NULL));
  check(ingot_context_result_shape(context, name, &sizes, &rank));
  const size_t count = type == INGOT_FLOAT32 ? count_of(sizes, rank) : 0;
  printf("%s:", name);
  for (size_t i = 0; i < count && i < kMostPrinted; ++i) printf(" %g", values[i]);
  printf("\n");
}

int main(int count, char** words) {
  if (count % 2 != 0) {
    fprintf(stderr, "usage: %s MODEL [OPTION VALUE]...\n", words[0]);
    return 2;
  }
  IngotOptions* options = NULL;
  check(ingot_options_create(&options));
  for (int i = 2; i < count; i += 2) check(ingot_options_set(options, words[i], words[i + 1]));
  IngotEngine* engine = NULL;
  check(ingot_engine_open(words[1], options, &engine));
  ingot_options_destroy(options);

  IngotContext* context = NULL;
  IngotBuffer* inputs[kMostBindings] = {NULL};
  IngotBuffer* outputs[kMostBindings] = {NULL};
  check(ingot_context_create(engine, &context));
  bind_all(engine, context, INGOT_INPUT, inputs);
  const size_t output_count = bind_all(engine, context, INGOT_OUTPUT, outputs);
  check(ingot_context_execute(context));
  for (size_t i = 0; i < output_count; ++i)
    print_output(engine, context, i, ingot_buffer_data(outputs[i]));

  ingot_context_destroy(context);
  for (size_t i = 0; i < kMostBindings; ++i) {
    ingot_buffer_destroy(inputs[i]);
    ingot_buffer_destroy(outputs[i]);
  }
  ingot_engine_destroy(engine);
  return 0;
}

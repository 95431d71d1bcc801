/* Ingot for C, and for languages that call C. Link `ingot_c`; docs/c.md shows how it fits together.
 *
 * A function that can fail gives a status, and leaves its results alone unless that is INGOT_OK.
 * No structure is shared with the library, so a program keeps working with later releases. */
#ifndef INGOT_C_H
#define INGOT_C_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INGOT_C_API __attribute__((visibility("default")))

typedef enum IngotStatus {
  INGOT_OK = 0,
  /* A null pointer, a position out of range, or an unknown option or value. */
  INGOT_INVALID_ARGUMENT = 1,
  /* Any other failure, such as a file that cannot be read or a shape that does not fit. */
  INGOT_FAILED = 2
} IngotStatus;

/* Later releases may add types at the end. `ingot_type_size` knows them all. */
typedef enum IngotType {
  INGOT_FLOAT32 = 0,
  INGOT_FLOAT16 = 1,
  INGOT_FLOAT64 = 2,
  INGOT_INT8 = 3,
  INGOT_UINT8 = 4,
  INGOT_INT16 = 5,
  INGOT_UINT16 = 6,
  INGOT_INT32 = 7,
  INGOT_UINT32 = 8,
  INGOT_INT64 = 9,
  INGOT_UINT64 = 10,
  INGOT_BOOL = 11,
  INGOT_BFLOAT16 = 12,
  /* So that any type's number is a valid value. */
  INGOT_LAST_TYPE = 255
} IngotType;

typedef enum IngotRole { INGOT_INPUT = 0, INGOT_OUTPUT = 1 } IngotRole;

/* As `ingot::MemoryKind`. On a CPU all three are ordinary memory. */
typedef enum IngotMemory {
  INGOT_MEMORY_DEVICE = 0,
  INGOT_MEMORY_PINNED = 1,
  INGOT_MEMORY_MAPPED = 2
} IngotMemory;

/* A size that a run decides. */
#define INGOT_FREE (-1)

typedef struct IngotOptions IngotOptions;
/* Any number of threads may share one. */
typedef struct IngotEngine IngotEngine;
/* For one thread at a time. It keeps what it needs of its engine alive. */
typedef struct IngotContext IngotContext;
typedef struct IngotBuffer IngotBuffer;
typedef struct IngotStream IngotStream;

INGOT_C_API const char* ingot_version(void);
/* The cause of the calling thread's last failure. It lasts until its next one. */
INGOT_C_API const char* ingot_last_error(void);
/* In bytes; 0 for a number that is no type. */
INGOT_C_API size_t ingot_type_size(IngotType type);
/* Severity 0 is a warning, 1 a note and 2 a detail. A null sink drops the messages, as at first. */
INGOT_C_API void ingot_set_log_sink(void (*sink)(void* user, int severity, const char* message),
                                    void* user);

/* Every `destroy` takes null too. */
INGOT_C_API IngotStatus ingot_options_create(IngotOptions** options);
INGOT_C_API void ingot_options_destroy(IngotOptions* options);
/* As in ("precision", "fp16"). docs/c.md lists the names. */
INGOT_C_API IngotStatus ingot_options_set(IngotOptions* options, const char* name,
                                          const char* value);
/* The shape of an input to tune for. */
INGOT_C_API IngotStatus ingot_options_set_shape(IngotOptions* options, const char* input,
                                                const int64_t* sizes, size_t rank);

/* An ONNX file, a prototxt or a plan. `options` may be null. */
INGOT_C_API IngotStatus ingot_engine_open(const char* path, const IngotOptions* options,
                                          IngotEngine** engine);
/* A plan in memory, which is copied. */
INGOT_C_API IngotStatus ingot_engine_deserialize(const void* plan, size_t bytes,
                                                 const IngotOptions* options, IngotEngine** engine);
INGOT_C_API void ingot_engine_destroy(IngotEngine* engine);
/* Writes the plan atomically. */
INGOT_C_API IngotStatus ingot_engine_save(const IngotEngine* engine, const char* path);
/* "cpu" or "cuda:N". Like all that an engine tells, it lasts as long as the engine. */
INGOT_C_API IngotStatus ingot_engine_device(const IngotEngine* engine, const char** device);
INGOT_C_API IngotStatus ingot_engine_count(const IngotEngine* engine, IngotRole role,
                                           size_t* count);
/* An input or an output, with INGOT_FREE for each size that may change. Any result may be null. */
INGOT_C_API IngotStatus ingot_engine_binding(const IngotEngine* engine, IngotRole role,
                                             size_t position, const char** name, IngotType* type,
                                             const int64_t** sizes, size_t* rank);

INGOT_C_API IngotStatus ingot_context_create(const IngotEngine* engine, IngotContext** context);
INGOT_C_API void ingot_context_destroy(IngotContext* context);
INGOT_C_API IngotStatus ingot_context_set_shape(IngotContext* context, const char* input,
                                                const int64_t* sizes, size_t rank);
/* The shape to allocate for an input or an output, at the input shapes that are set. Where the data
 * decides a size it is the bound, or INGOT_FREE if there is none. `sizes` lasts until the context's
 * next call. */
INGOT_C_API IngotStatus ingot_context_max_shape(IngotContext* context, const char* name,
                                                const int64_t** sizes, size_t* rank);
/* An output's shape in the last run, which must have finished. */
INGOT_C_API IngotStatus ingot_context_result_shape(IngotContext* context, const char* output,
                                                   const int64_t** sizes, size_t* rank);
/* Dense and row-major memory. On a GPU it must be reachable from there, and aligned to 16 bytes. */
INGOT_C_API IngotStatus ingot_context_bind(IngotContext* context, const char* name, void* address);
/* Runs on the bound memory, and waits for the result. */
INGOT_C_API IngotStatus ingot_context_execute(IngotContext* context);
/* Queues a run. `stream` is a cudaStream_t, or from `ingot_stream_handle`; a CPU ignores it. */
INGOT_C_API IngotStatus ingot_context_enqueue(IngotContext* context, void* stream);
/* Waits for the stream, and fails if a queued run met an index that is out of range. */
INGOT_C_API IngotStatus ingot_context_synchronize(IngotContext* context, void* stream);

/* Memory and streams on an engine's device, for programs that do not call CUDA themselves. */
INGOT_C_API IngotStatus ingot_buffer_create(const IngotEngine* engine, IngotMemory kind,
                                            size_t bytes, IngotBuffer** buffer);
INGOT_C_API void ingot_buffer_destroy(IngotBuffer* buffer);
INGOT_C_API void* ingot_buffer_data(const IngotBuffer* buffer);

INGOT_C_API IngotStatus ingot_stream_create(const IngotEngine* engine, IngotStream** stream);
INGOT_C_API void ingot_stream_destroy(IngotStream* stream);
INGOT_C_API void* ingot_stream_handle(const IngotStream* stream);
/* Queues a copy between any two kinds of memory. */
INGOT_C_API IngotStatus ingot_stream_copy(IngotStream* stream, void* to, const void* from,
                                          size_t bytes);
INGOT_C_API IngotStatus ingot_stream_synchronize(IngotStream* stream);

#ifdef __cplusplus
}
#endif

#endif

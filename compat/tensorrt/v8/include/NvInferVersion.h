// Ingot's TensorRT-compatible headers. Ingot is not NVIDIA's product; see docs/tensorrt.md.
#pragma once

// The last release that had every generation's features. Calls of earlier and later ones are taken
// too.
#define NV_TENSORRT_MAJOR 8
#define NV_TENSORRT_MINOR 6
#define NV_TENSORRT_PATCH 1
#define NV_TENSORRT_BUILD 0
#define NV_TENSORRT_VERSION (NV_TENSORRT_MAJOR * 1000 + NV_TENSORRT_MINOR * 100 + NV_TENSORRT_PATCH)
#define NV_TENSORRT_SONAME_MAJOR NV_TENSORRT_MAJOR
#define NV_TENSORRT_SONAME_MINOR NV_TENSORRT_MINOR
#define NV_TENSORRT_SONAME_PATCH NV_TENSORRT_PATCH

/// Lets a program tell these headers from NVIDIA's.
#define INGOT_TENSORRT 1

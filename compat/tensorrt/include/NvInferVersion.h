// The release of TensorRT that these headers claim to be. Define INGOT_TENSORRT_VERSION as 7, 8, 10 or 11 to choose.
#ifndef NV_INFER_VERSION_H
#define NV_INFER_VERSION_H

// The default comes first, since build scripts read this file with regular expressions.
#if !defined(INGOT_TENSORRT_VERSION) || INGOT_TENSORRT_VERSION == 8
#define NV_TENSORRT_MAJOR 8
#define NV_TENSORRT_MINOR 6
#define NV_TENSORRT_PATCH 1
#elif INGOT_TENSORRT_VERSION == 7
#define NV_TENSORRT_MAJOR 7
#define NV_TENSORRT_MINOR 2
#define NV_TENSORRT_PATCH 3
#elif INGOT_TENSORRT_VERSION == 10
#define NV_TENSORRT_MAJOR 10
#define NV_TENSORRT_MINOR 16
#define NV_TENSORRT_PATCH 0
#elif INGOT_TENSORRT_VERSION == 11
#define NV_TENSORRT_MAJOR 11
#define NV_TENSORRT_MINOR 1
#define NV_TENSORRT_PATCH 0
#else
#error "INGOT_TENSORRT_VERSION must be 7, 8, 10 or 11"
#endif
#define NV_TENSORRT_BUILD 0

#endif

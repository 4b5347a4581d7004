#ifndef NV_INFER_RUNTIME_COMMON_H
#define NV_INFER_RUNTIME_COMMON_H

#include "NvInferRuntimeBase.h"
#include "NvInferRuntimePlugin.h"
#include "ingot_tensorrt/plugin_v3.h"

#endif

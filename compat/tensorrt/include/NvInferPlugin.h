#ifndef NV_INFER_PLUGIN_H
#define NV_INFER_PLUGIN_H

#include "NvInfer.h"
#include "NvInferPluginUtils.h"

/// Registers the stock plugins that docs/reference/from-tensorrt.md lists.
extern "C" TENSORRTAPI bool initLibNvInferPlugins(void* logger, char const* space);

#endif

#ifndef NV_INFER_PLUGIN_H
#define NV_INFER_PLUGIN_H

#include "NvInfer.h"
#include "NvInferPluginUtils.h"

/// Registers the one stock plugin that there is, EfficientNMS_TRT.
extern "C" TENSORRTAPI bool initLibNvInferPlugins(void* logger, char const* space);

#endif

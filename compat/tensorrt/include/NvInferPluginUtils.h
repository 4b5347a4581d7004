// Programs include this by habit. The parameters of TensorRT's other stock plugins are not declared.
#ifndef NV_INFER_PLUGIN_UTILS_H
#define NV_INFER_PLUGIN_UTILS_H

#include "NvInferRuntimeCommon.h"

#endif

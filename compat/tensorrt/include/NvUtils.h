// Programs include this by habit. Its functions for reordering weights are not declared.
#ifndef NV_UTILS_H
#define NV_UTILS_H

#include "NvInfer.h"

#endif

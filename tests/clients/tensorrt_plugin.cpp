// A library of one TensorRT plugin, for trtexec to load.
#include "compat/test_plugins.hpp"

using RepeatCreator = compat::TestCreator<compat::RepeatPlugin>;
REGISTER_TENSORRT_PLUGIN(RepeatCreator);

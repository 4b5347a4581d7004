#pragma once

#include "callbacks.hpp"

// Plugins that are written in Python. Those of the V2 family are first made to look like these: see _plugins.py.
namespace nvinfer1::python {

IPluginV3* adapt_plugin(nb::handle plugin);
/// It lasts for good, as engines may go on asking for it.
IPluginCreatorV3One* adapt_creator(nb::handle creator);

}  // namespace nvinfer1::python

#pragma once

#include "api/handles.hpp"
#include "cuda/survey.hpp"

// The descriptions that the API hands out. Their keys are public: add to them, but never change one.
namespace ingot::api {

std::string network_json(const ingot_network& network);
std::string nodes_json(const ModelSummary& summary);
std::string engine_json(const ingot_engine& engine);
std::string context_json(Context& context, const std::vector<KernelDescription>& kernels, bool timed);
std::string driver_json(const cuda::DriverSurvey& driver);
std::string nvrtc_json(const cuda::NvrtcSurvey& nvrtc);
std::string names_json(const std::vector<std::string>& names);

}  // namespace ingot::api

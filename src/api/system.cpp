#include "api/handles.hpp"
#include "api/json.hpp"
#include "cuda/toolchain/nvrtc_search.hpp"

using namespace ingot;
using namespace ingot::api;

ingot_status ingot_system_describe_driver(ingot_buffer** json) {
  return hand_out(json, [] { return driver_json(cuda::survey_driver()); });
}

ingot_status ingot_system_find_driver_function(const char* name, void** function) {
  return guard([&] { given(function, "function") = cuda::find_driver_function(&given(name, "name")); });
}

ingot_status ingot_system_list_nvrtc(ingot_buffer** json) {
  return hand_out(json, [] { return names_json(cuda::nvrtc_candidates()); });
}

ingot_status ingot_system_describe_nvrtc(const char* name, const char* target, int32_t driver_version,
                                         ingot_buffer** json) {
  return hand_out(json, [&] {
    return nvrtc_json(cuda::survey_nvrtc(given_text(name, "name"), given_text(target, "target"), driver_version));
  });
}

#include <NvOnnxParser.h>

#include "binding.hpp"

namespace nvinfer1::python {
namespace {

using nvonnxparser::IParserRefitter;

template <auto list>
nb::object layers_and_roles(IRefitter& refitter) {
  const int32_t count = (refitter.*list)(0, nullptr, nullptr);
  std::vector<const char*> layers(count);
  std::vector<WeightsRole> roles(count);
  (refitter.*list)(count, layers.data(), roles.data());
  return nb::make_tuple(to_python(layers), to_python(roles));
}

template <auto list>
std::vector<const char*> weights_names(IRefitter& refitter) {
  std::vector<const char*> names((refitter.*list)(0, nullptr));
  (refitter.*list)(static_cast<int32_t>(names.size()), names.data());
  return names;
}

/// Its elements may be on the device, so they are not read.
template <auto get>
nb::object weights_in_place(IRefitter& refitter, const char* name) {
  const Weights weights = (refitter.*get)(name);
  return helper("Weights")(to_python(weights.type), to_python(weights.values), weights.count);
}

}  // namespace

void bind_refitter(nb::module_& module) {
  Class<IRefitter>(module, "Refitter")
      .method("get_all", layers_and_roles<&IRefitter::getAll>)
      .method("get_missing", layers_and_roles<&IRefitter::getMissing>)
      .method("get_all_weights", weights_names<&IRefitter::getAllWeights>)
      .method("get_missing_weights", weights_names<&IRefitter::getMissingWeights>)
      .method("set_weights", &IRefitter::setWeights, "layer_name role weights")
      .method("set_named_weights", &IRefitter::setNamedWeights, "name weights location=HOST")
      .method("unset_named_weights", &IRefitter::unsetNamedWeights, "weights_name")
      .method("get_named_weights", weights_in_place<&IRefitter::getNamedWeights>, "weights_name")
      .method("get_weights_location", &IRefitter::getWeightsLocation, "weights_name")
      .method("get_weights_prototype", weights_in_place<&IRefitter::getWeightsPrototype>, "weights_name")
      .blocking("refit_cuda_engine", &IRefitter::refitCudaEngine)
      .blocking("refit_cuda_engine_async", &IRefitter::refitCudaEngineAsync, "stream_handle")
      .property("weights_validation", INGOT_ACCESSORS(IRefitter, WeightsValidation))
      .property("max_threads", INGOT_ACCESSORS(IRefitter, MaxThreads))
      .property("error_recorder", INGOT_ACCESSORS(IRefitter, ErrorRecorder))
      .property("logger", &IRefitter::getLogger);
  module.def("_create_refitter", [](nb::handle engine, nb::handle logger) {
    Call call = {engine, "Refitter"};
    return to_python(createInferRefitter(from_python<ICudaEngine&>(engine, call), from_python<ILogger&>(logger, call)),
                     engine);
  });

  Class<IParserRefitter>(module, "OnnxParserRefitter", "_ModelReader")
      .blocking(
          "refit_from_bytes",
          +[](IParserRefitter& self, Bytes model, const char* path) {
            return self.refitFromBytes(model.data, model.size, path);
          },
          "model path=")
      .blocking("refit_from_file", &IParserRefitter::refitFromFile, "model")
      .blocking("refit_model_proto", &IParserRefitter::refitModelProto);
  module.def("_create_parser_refitter", [](nb::handle refitter, nb::handle logger) {
    Call call = {refitter, "OnnxParserRefitter"};
    return to_python(nvonnxparser::createParserRefitter(from_python<IRefitter&>(refitter, call),
                                                        from_python<ILogger&>(logger, call)),
                     refitter);
  });
}

}  // namespace nvinfer1::python

#include <NvOnnxParser.h>

#include "binding.hpp"

namespace nvinfer1::python {
namespace {

using Tensors = std::vector<ITensor*>;
using nvonnxparser::IModelReader;
using nvonnxparser::IParser;
using nvonnxparser::IParserError;

int32_t size_of(const Tensors& tensors) { return static_cast<int32_t>(tensors.size()); }

void bind_definition(nb::module_& module) {
  using Network = INetworkDefinition;
  Class<Network>(module, "INetworkDefinition")
      .property("name", INGOT_ACCESSORS(Network, Name))
      .property("flags", &Network::getFlags)
      .property("error_recorder", INGOT_ACCESSORS(Network, ErrorRecorder))
      .property("num_layers", &Network::getNbLayers)
      .property("num_inputs", &Network::getNbInputs)
      .property("num_outputs", &Network::getNbOutputs)
      .property("has_implicit_batch_dimension", &Network::hasImplicitBatchDimension)
      .property("has_explicit_precision", &Network::hasExplicitPrecision)
      .method("get_layer", &Network::getLayer, "index")
      .method("get_input", &Network::getInput, "index")
      .method("get_output", &Network::getOutput, "index")
      .method("add_input", &Network::addInput, "name dtype shape")
      .method("remove_tensor", &Network::removeTensor, "tensor")
      .method("mark_output", &Network::markOutput, "tensor")
      .method("unmark_output", &Network::unmarkOutput, "tensor")
      .method("mark_output_for_shapes", &Network::markOutputForShapes, "tensor")
      .method("unmark_output_for_shapes", &Network::unmarkOutputForShapes, "tensor")
      .method("mark_debug", &Network::markDebug, "tensor")
      .method("unmark_debug", &Network::unmarkDebug, "tensor")
      .method("is_debug_tensor", &Network::isDebugTensor, "tensor")
      .method("set_weights_name", &Network::setWeightsName, "weights name")
      .method("mark_weights_refittable", &Network::markWeightsRefittable, "name")
      .method("unmark_weights_refittable", &Network::unmarkWeightsRefittable, "name")
      .method("are_weights_marked_refittable", &Network::areWeightsMarkedRefittable, "name")
      .method("add_activation", &Network::addActivation, "input type")
      .method("add_assertion", &Network::addAssertion, "condition message")
      .method("add_attention", &Network::addAttention, "query key value norm_op causal")
      .method("add_attention_v2", &Network::addAttentionV2, "query key value norm_op causal_kind")
      .method("add_cast", &Network::addCast, "input to_type")
      .method(
          "add_concatenation",
          +[](Network& self, const Tensors& inputs) { return self.addConcatenation(inputs.data(), size_of(inputs)); },
          "inputs")
      .method("add_constant", &Network::addConstant, "shape weights")
      .method("add_convolution", &Network::addConvolution, "input num_output_maps kernel_shape kernel bias=")
      .method("add_convolution_nd", &Network::addConvolutionNd, "input num_output_maps kernel_shape kernel bias=")
      .method("add_cumulative", &Network::addCumulative, "input axis op exclusive reverse")
      .method("add_deconvolution", &Network::addDeconvolution, "input num_output_maps kernel_shape kernel bias=")
      .method("add_deconvolution_nd", &Network::addDeconvolutionNd, "input num_output_maps kernel_shape kernel bias=")
      .method("add_dequantize", &Network::addDequantize, "input scale output_type=FLOAT")
      .method(
          "add_einsum",
          +[](Network& self, const Tensors& inputs, const char* equation) {
            return self.addEinsum(inputs.data(), size_of(inputs), equation);
          },
          "inputs equation")
      .method("add_elementwise", &Network::addElementWise, "input1 input2 op")
      .method("add_fill", &Network::addFill, "shape op output_type=FLOAT")
      .method("add_fully_connected", &Network::addFullyConnected, "input num_outputs kernel bias=")
      .method("add_gather", &Network::addGather, "input indices axis")
      .method("add_gather_v2", &Network::addGatherV2, "input indices mode")
      .method("add_grid_sample", &Network::addGridSample, "input grid")
      .method("add_identity", &Network::addIdentity, "input")
      .method("add_if_conditional", &Network::addIfConditional)
      .method("add_kv_cache_update", &Network::addKVCacheUpdate, "cache update write_indices cache_mode")
      .method("add_loop", &Network::addLoop)
      .method("add_lrn", &Network::addLRN, "input window alpha beta k")
      .method(
          "add_matrix_multiply",
          +[](Network& self, ITensor& a, MatrixOperation on_a, ITensor& b, MatrixOperation on_b) {
            return self.addMatrixMultiply(a, on_a, b, on_b);
          },
          "input0 op0 input1 op1")
      .method("add_nms", &Network::addNMS, "boxes scores max_output_boxes_per_class indices_type=INT32")
      .method("add_non_zero", &Network::addNonZero, "input indices_type=INT32")
      .method("add_normalization", &Network::addNormalization, "input scale bias axesMask")
      .method("add_normalization_v2", &Network::addNormalizationV2, "input scale bias axesMask")
      .method("add_one_hot", &Network::addOneHot, "indices values depth axis")
      .method("add_padding", &Network::addPadding, "input pre_padding post_padding")
      .method("add_padding_nd", &Network::addPaddingNd, "input pre_padding post_padding")
      .method("add_parametric_relu", &Network::addParametricReLU, "input slopes")
      .method(
          "_add_plugin_v2",
          +[](Network& self, const Tensors& inputs, IPluginV2& plugin) {
            return self.addPluginV2(inputs.data(), size_of(inputs), plugin);
          },
          "inputs plugin")
      .method(
          "_add_plugin_v3",
          +[](Network& self, const Tensors& inputs, const Tensors& shapes, IPluginV3& plugin) {
            return self.addPluginV3(inputs.data(), size_of(inputs), shapes.data(), size_of(shapes), plugin);
          },
          "inputs shape_inputs plugin")
      .method("add_pooling", &Network::addPooling, "input type window_size")
      .method("add_pooling_nd", &Network::addPoolingNd, "input type window_size")
      .method("add_quantize", &Network::addQuantize, "input scale output_type=INT8")
      .method("add_ragged_softmax", &Network::addRaggedSoftMax, "input bounds")
      .method("add_reduce", &Network::addReduce, "input op axes keep_dims")
      .method("add_resize", &Network::addResize, "input")
      .method("add_reverse_sequence", &Network::addReverseSequence, "input sequence_lens")
      .method("add_rnn_v2", &Network::addRNNv2, "input layer_count hidden_size max_seq_length op")
      .method("add_rotary_embedding", &Network::addRotaryEmbedding,
              "input cos_cache sin_cache interleaved rotary_embedding_dim")
      .method("add_scale", &Network::addScale, "input mode shift= scale= power=")
      .method("add_scale_nd", &Network::addScaleNd, "input mode shift= scale= power= channel_axis")
      .method("add_scatter", &Network::addScatter, "data indices updates mode")
      .method("add_select", &Network::addSelect, "condition then_input else_input")
      .method("add_shape", &Network::addShape, "input")
      .method("add_shuffle", &Network::addShuffle, "input")
      .method("add_slice", &Network::addSlice, "input start shape stride")
      .method("add_softmax", &Network::addSoftMax, "input")
      .method("add_squeeze", &Network::addSqueeze, "input axes")
      .method("add_topk", &Network::addTopK, "input op k axes indices_type=INT32")
      .method("add_unary", &Network::addUnary, "input op")
      .method("add_unsqueeze", &Network::addUnsqueeze, "input axes");
}

std::vector<int64_t> subgraph_nodes(IParser& parser, int64_t index) {
  int64_t count = 0;
  const int64_t* nodes = parser.getSubgraphNodes(index, count);
  return {nodes, nodes + count};
}

void bind_parser(nb::module_& module) {
  bind_enumeration<nvonnxparser::OnnxParserFlag>(module, "OnnxParserFlag",
                                                 "kNATIVE_INSTANCENORM, kENABLE_UINT8_AND_ASYMMETRIC_QUANTIZATION_DLA, "
                                                 "kREPORT_CAPABILITY_DLA, kENABLE_PLUGIN_OVERRIDE, kADJUST_FOR_DLA");
  bind_enumeration<nvonnxparser::ErrorCode>(
      module, "ErrorCode",
      "kSUCCESS, kINTERNAL_ERROR, kMEM_ALLOC_FAILED, kMODEL_DESERIALIZE_FAILED, kINVALID_VALUE, kINVALID_GRAPH, "
      "kINVALID_NODE, kUNSUPPORTED_GRAPH, kUNSUPPORTED_NODE, kUNSUPPORTED_NODE_ATTR, kUNSUPPORTED_NODE_INPUT, "
      "kUNSUPPORTED_NODE_DATATYPE, kUNSUPPORTED_NODE_DYNAMIC, kUNSUPPORTED_NODE_SHAPE, kREFIT_FAILED");
  module.def("get_nv_onnx_parser_version", &getNvOnnxParserVersion);
  Class<IParserError>(module, "ParserError")
      .method("code", &IParserError::code)
      .method("desc", &IParserError::desc)
      .method("__str__", &IParserError::desc)
      .method("file", &IParserError::file)
      .method("line", &IParserError::line)
      .method("func", &IParserError::func)
      .method("node", &IParserError::node)
      .method("local_function_stack_size", &IParserError::localFunctionStackSize)
      .method("node_name", &IParserError::nodeName)
      .method("node_operator", &IParserError::nodeOperator);
  Class<IModelReader>(module, "_ModelReader")
      .method(
          "load_model_proto",
          +[](IModelReader& self, Bytes model, const char* path) {
            return self.loadModelProto(model.data, model.size, path);
          },
          "model path=")
      .method("load_initializer", &IModelReader::loadInitializer, "name data size")
      .property("num_errors", &IModelReader::getNbErrors)
      .method("get_error", &IModelReader::getError, "index")
      .method("clear_errors", &IModelReader::clearErrors);
  Class<IParser>(module, "OnnxParser", "_ModelReader")
      .blocking(
          "parse",
          +[](IParser& self, Bytes model, const char* path) { return self.parse(model.data, model.size, path); },
          "model path=")
      .blocking("parse_from_file", &IParser::parseFromFile, "model verbosity=0")
      .blocking("parse_model_proto", &IParser::parseModelProto)
      .blocking(
          "supports_model_v2",
          +[](IParser& self, Bytes model, const char* path) {
            return self.supportsModelV2(model.data, model.size, path);
          },
          "model path=")
      .method("supports_operator", &IParser::supportsOperator, "op_name")
      .property("num_subgraphs", &IParser::getNbSubgraphs)
      .method("is_subgraph_supported", &IParser::isSubgraphSupported, "index")
      .method("get_subgraph_nodes", subgraph_nodes, "index")
      .property("flags", INGOT_ACCESSORS(IParser, Flags))
      .method("set_flag", &IParser::setFlag, "flag")
      .method("clear_flag", &IParser::clearFlag, "flag")
      .method("get_flag", &IParser::getFlag, "flag")
      .method("get_layer_output_tensor", &IParser::getLayerOutputTensor, "name i")
      .method("set_builder_config", &IParser::setBuilderConfig, "builder_config");
  module.def("_create_parser", [](nb::handle network, nb::handle logger) {
    Call call = {network, "OnnxParser"};
    return to_python(nvonnxparser::createParser(from_python<INetworkDefinition&>(network, call),
                                                from_python<ILogger&>(logger, call)),
                     network);
  });
}

}  // namespace

void bind_network(nb::module_& module) {
  Class<ITensor>(module, "ITensor")
      .property("name", INGOT_ACCESSORS(ITensor, Name))
      .property("shape", INGOT_ACCESSORS(ITensor, Dimensions))
      .property("dtype", INGOT_ACCESSORS(ITensor, Type))
      .property("location", INGOT_ACCESSORS(ITensor, Location))
      .property("allowed_formats", INGOT_ACCESSORS(ITensor, AllowedFormats))
      .property("broadcast_across_batch", INGOT_ACCESSORS(ITensor, BroadcastAcrossBatch))
      .property("is_network_input", &ITensor::isNetworkInput)
      .property("is_network_output", &ITensor::isNetworkOutput)
      .property("is_shape_tensor", &ITensor::isShapeTensor)
      .property("is_execution_tensor", &ITensor::isExecutionTensor)
      .property("_range", &ITensor::getDynamicRange)
      .method("set_dynamic_range", &ITensor::setDynamicRange, "min max")
      .method("reset_dynamic_range", &ITensor::resetDynamicRange)
      .method("set_dimension_name", &ITensor::setDimensionName, "index name")
      .method("get_dimension_name", &ITensor::getDimensionName, "index");
  Class<ILoop>(module, "ILoop")
      .property("name", INGOT_ACCESSORS(ILoop, Name))
      .method("add_recurrence", &ILoop::addRecurrence, "initial_value")
      .method("add_trip_limit", &ILoop::addTripLimit, "tensor kind")
      .method("add_iterator", &ILoop::addIterator, "tensor axis=0 reverse=0")
      .method("add_loop_output", &ILoop::addLoopOutput, "tensor kind axis=0");
  Class<IIfConditional>(module, "IIfConditional")
      .property("name", INGOT_ACCESSORS(IIfConditional, Name))
      .method("set_condition", &IIfConditional::setCondition, "condition")
      .method("add_input", &IIfConditional::addInput, "input")
      .method("add_output", &IIfConditional::addOutput, "true_subgraph_output false_subgraph_output");
  bind_definition(module);
  bind_parser(module);
}

}  // namespace nvinfer1::python

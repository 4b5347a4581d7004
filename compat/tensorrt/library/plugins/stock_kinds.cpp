#include "plugins/stock_kinds.hpp"

namespace nvinfer1::library {
namespace {

using FieldList = std::vector<PluginField>;

template <PluginFieldType type, int32_t length>
FieldList fields_named(std::initializer_list<const char*> names) {
  FieldList fields;
  for (const char* name : names) fields.emplace_back(name, nullptr, type, length);
  return fields;
}

constexpr auto integers = fields_named<PluginFieldType::kINT32, 1>;
constexpr auto numbers = fields_named<PluginFieldType::kFLOAT32, 1>;
constexpr auto pairs = fields_named<PluginFieldType::kINT32, 2>;
constexpr auto triples = fields_named<PluginFieldType::kINT32, 3>;
constexpr auto weights = fields_named<PluginFieldType::kFLOAT32, 0>;
constexpr auto words = fields_named<PluginFieldType::kCHAR, 0>;

FieldList operator+(FieldList front, const FieldList& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::vector<StockKind> list_stock_kinds() {
  const FieldList nms =
      integers({"shareLocation", "backgroundLabelId", "numClasses", "topK", "keepTopK", "isNormalized", "scoreBits"});
  const FieldList batched_nms =
      nms + integers({"clipBoxes", "caffeSemantics"}) + numbers({"scoreThreshold", "iouThreshold"});
  const FieldList ssd = nms + integers({"varianceEncodedInTarget", "confSigmoid", "codeType", "isBatchAgnostic"}) +
                        numbers({"confidenceThreshold", "nmsThreshold"}) + triples({"inputOrder"});
  const FieldList efficient_nms =
      numbers({"score_threshold", "iou_threshold"}) +
      integers({"max_output_boxes", "background_class", "score_activation", "class_agnostic", "box_coding"});
  const FieldList crop = integers({"crop_width", "crop_height"});
  const FieldList roi_align =
      integers({"coordinate_transformation_mode", "mode", "output_height", "output_width", "sampling_ratio"}) +
      numbers({"spatial_scale"});
  const FieldList pyramid =
      pairs({"image_size"}) + integers({"fpn_scale", "pooled_size", "roi_coords_absolute", "roi_coords_swap",
                                        "roi_coords_plusone", "roi_coords_transform", "sampling_ratio", "legacy"});
  const FieldList deform_conv = pairs({"stride", "padding", "dilation"}) + integers({"group", "deformable_group"});
  const FieldList instance_norm = numbers({"epsilon", "alpha"}) + weights({"scales", "bias"}) + integers({"relu"});
  const FieldList embedding =
      integers({"output_fp16", "full_mask", "mha_type_id"}) +
      weights({"bert_embeddings_layernorm_beta", "bert_embeddings_layernorm_gamma", "bert_embeddings_word_embeddings",
               "bert_embeddings_token_type_embeddings", "bert_embeddings_position_embeddings"});
  const FieldList attention =
      integers({"type_id", "hidden_size", "num_heads", "has_mask", "var_seqlen", "use_int8_scale_max"}) +
      numbers({"dq_probs"});
  const FieldList skip = integers({"ld", "type_id"}) + weights({"beta", "gamma", "bias"});
  return {
      {"BatchedNMSDynamic_TRT", {"1"}, {}, 4, batched_nms},
      {"BatchedNMS_TRT", {"1"}, {}, 4, batched_nms},
      {"CropAndResize", {"1"}, {}, 1, crop},
      {"CropAndResizeDynamic", {"1"}, {"2"}, 1, crop},
      {"CustomEmbLayerNormPluginDynamic", {"1", "2"}, {"4", "6"}, 2, embedding},
      {"CustomFCPluginDynamic", {"1"}, {}, 1, integers({"out_dims", "type_id"}) + weights({"W"})},
      {"CustomGeluPluginDynamic", {"1"}, {}, 1, integers({"type_id"}) + weights({"bias"})},
      {"CustomQKVToContextPluginDynamic", {"1", "2"}, {"4", "5"}, 1, attention},
      {"CustomSkipLayerNormPluginDynamic", {"1", "2"}, {"5", "6"}, 1, skip},
      {"DisentangledAttention_TRT", {"1"}, {"2"}, 1, integers({"span"}) + numbers({"factor"})},
      {"EfficientNMS_TRT", {"1"}, {}, 4, efficient_nms},
      {"GroupNormalizationPlugin", {"1"}, {}, 1, numbers({"eps"}) + integers({"num_groups"})},
      {"InstanceNormalization_TRT", {"1", "2"}, {"3"}, 1, instance_norm},
      {"ModulatedDeformConv2d", {"1"}, {"2"}, 1, deform_conv},
      {"MultiscaleDeformableAttnPlugin_TRT", {"1"}, {"2"}, 1, {}},
      {"NMSDynamic_TRT", {"1"}, {}, 2, ssd},
      {"NMS_TRT", {"1"}, {}, 2, ssd},
      {"PillarScatterPlugin", {"1"}, {}, 1, pairs({"dense_shape"})},
      {"PyramidROIAlign_TRT", {"1"}, {}, 1, pyramid},
      {"ROIAlign_TRT", {"1"}, {"2"}, 1, roi_align},
      {"ScatterElements", {"1"}, {"2"}, 1, integers({"axis"}) + words({"reduction"})},
      {"ScatterND", {"1"}, {}, 1, {}},
      {"TopkLastDim", {}, {"1"}, 2, integers({"type_id", "k", "is_largest", "axis"})},
  };
}

}  // namespace

const std::vector<StockKind>& stock_kinds() {
  // Never destroyed, since the registry's creators point into it.
  static const auto& kinds = *new std::vector(list_stock_kinds());
  return kinds;
}

}  // namespace nvinfer1::library

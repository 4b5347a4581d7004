"""TensorRT's and mmdeploy's plugins, against standard operators on onnxruntime or against plain NumPy."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from oracle import assert_close, open_oracle, parse
from runtime import IngotError, Model

RANDOM = np.random.default_rng(0)


def floats(*shape, low=-1.0, high=1.0):
    return RANDOM.uniform(low, high, shape).astype(np.float32)


def node_model(kind, inputs, outputs=1, opset=19, **attributes):
    """One node, whose inputs have a free first size."""
    declared = [
        helper.make_tensor_value_info(f"x{i}", helper.np_dtype_to_tensor_dtype(x.dtype), [f"n{i}", *x.shape[1:]])
        for i, x in enumerate(inputs)
    ]
    arrays = {name: numpy_helper.from_array(a) for name, a in attributes.items() if isinstance(a, np.ndarray)}
    domain, _, kind = kind.rpartition(".")
    names = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(kind, [x.name for x in declared], names, domain=domain, **attributes | arrays)
    graph = helper.make_graph([node], "g", declared, [helper.make_empty_tensor_value_info(name) for name in names])
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def standard(kind, *inputs, **attributes):
    return open_oracle(node_model(kind, inputs, **attributes)).run(None, {f"x{i}": x for i, x in enumerate(inputs)})[0]


@pytest.fixture
def check(device):
    def check(kind, inputs, *expected, constants=(), **attributes):
        model = node_model(kind, inputs, len(expected), **attributes)
        for position in constants:
            model.graph.initializer.append(numpy_helper.from_array(inputs[position], f"x{position}"))
        with Model(model, device) as ingot:
            results = ingot(*(x for i, x in enumerate(inputs) if i not in constants))
        for found, answer in zip(results, expected, strict=True):
            assert_close(found, answer.astype(np.float32) if answer.dtype == float else answer, 2e-5, kind)

    return check


def corners(*shape, scale=1.0):
    low = floats(*shape, 2, low=-0.1, high=0.5)
    return np.concatenate([low, low + floats(*shape, 2, low=0.3, high=0.6)], -1) * np.float32(scale)


def suppressed(boxes, scores, candidates, room, background=-1, extra=0):
    """Rows of the box, the score, the label and the box's number, for thresholds of 0.3 and 0.4."""

    def overlap(a, b):
        shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + extra, 0))
        return shared / (np.prod(a[2:] - a[:2] + extra) + np.prod(b[2:] - b[:2] + extra) - shared)

    rows = np.tile(np.float32([0, 0, 0, 0, 0, -1, -1]), (len(boxes), room, 1))
    for image in range(len(boxes)):
        found = []
        for label in set(range(scores.shape[2])) - {background}:
            kept = []
            for number in np.argsort(-scores[image, :, label])[:candidates]:
                box, score = boxes[image, number, label % boxes.shape[2]], scores[image, number, label]
                if score > 0.3 and all(overlap(box, other) <= 0.4 for other in kept):
                    kept.append(box)
                    found.append([*box, score, label, number])
        for place, row in enumerate(sorted(found, key=lambda row: -row[4])[:room]):
            rows[image, place] = row
    return rows


def counts(rows):
    return (rows[..., 5] >= 0).sum(1, dtype=np.int32)


@pytest.mark.parametrize(("shared", "normalized", "room"), [(1, 1, 4), (0, 1, 30), (1, 0, 9)])
def test_batched_nms(check, shared, normalized, room):
    boxes, scores = corners(2, 20, 1 if shared else 3, scale=1 if normalized else 12), floats(2, 20, 3, low=0)
    rows = suppressed(boxes, scores, 7, room, background=1, extra=1 - normalized)
    kept = rows[..., :4].clip(0, 1) if normalized else rows[..., :4]
    options = {"shareLocation": shared, "isNormalized": normalized, "backgroundLabelId": 1, "numClasses": 3}
    options |= {"topK": 7, "keepTopK": room, "scoreThreshold": 0.3, "iouThreshold": 0.4, "plugin_version": "1"}
    check("BatchedNMS_TRT", [boxes, scores], counts(rows), kept, rows[..., 4], rows[..., 5], **options)
    check("TRT.BatchedNMSDynamic_TRT", [boxes, scores], counts(rows)[:, None], kept, **options)


def test_mmdeploys_nms(check):
    boxes, scores = corners(2, 20, 1, scale=12), floats(2, 20, 3, low=0)
    rows = suppressed(boxes, scores, 20, 25)
    labels, numbers = rows[..., 5].astype(np.int64), rows[..., 6].astype(np.int64)
    options = {"topk": -1, "keep_topk": 25, "score_threshold": 0.3, "iou_threshold": 0.4, "is_normalized": 0}
    check("mmdeploy.TRTBatchedNMS", [boxes, scores], rows[..., :5], labels, numbers, return_index=1, **options)


@pytest.mark.parametrize("coding", range(4))
def test_ssds_detection_output(check, coding):
    priors, boxes, logits = corners(1, 12), corners(2, 12), floats(2, 12, 2)
    extent, size = priors[..., 2:] - priors[..., :2], boxes[..., 2:] - boxes[..., :2]
    centered = np.concatenate([(boxes[..., :2] + size / 2 - priors[..., :2]) / extent - 0.5, np.log(size / extent)], -1)
    offsets = [boxes - priors, centered, (boxes - priors) / np.tile(extent, 2), centered[..., [1, 0, 3, 2]]][coding]
    variances = np.broadcast_to(np.float32([0.1, 0.1, 0.2, 0.2]), priors.shape)
    inputs = [(offsets / variances).reshape(2, 48, 1, 1), np.stack([priors, variances], 1).reshape(1, 2, 48, 1)]
    rows = suppressed(boxes[:, :, None], 1 / (1 + np.exp(-logits)), 12, 10, background=0)
    images = np.broadcast_to(np.float32([0, 1])[:, None, None], (2, 10, 1))
    expected = np.concatenate([images, rows[..., [5, 4]], rows[..., :4].clip(0, 1)], -1)[:, None]
    options = {"backgroundLabelId": 0, "numClasses": 2, "topK": 12, "keepTopK": 10, "confidenceThreshold": 0.3}
    options |= {"nmsThreshold": 0.4, "codeType": coding, "inputOrder": [0, 2, 1], "confSigmoid": 1}
    inputs.append(logits.reshape(2, 24, 1, 1))
    check("NMSDynamic_TRT", inputs, expected, counts(rows).reshape(2, 1, 1, 1), constants=[1], **options)


BINS = {"output_height": 2, "output_width": 3}


def test_roi_align_under_other_names(check):
    x, boxes, images = floats(2, 3, 9, 8), corners(5, scale=18), np.int64([0, 1, 1, 0, 1])
    rois = np.column_stack([images, boxes]).astype(np.float32)
    options = BINS | {"spatial_scale": 0.5}
    centered = standard("RoiAlign", x, boxes, images, **options)
    check("ROIAlign_TRT", [x, boxes, images.astype(np.int32)], centered, **options)
    check("mmcv.MMCVRoiAlign", [x, rois], centered, aligned=1, mode="avg", **options)
    largest = standard("RoiAlign", x, boxes, images, opset=10, mode="max", **options)
    check("ROIAlign_TRT", [x, boxes, images], largest, mode=0, coordinate_transformation_mode=0, **options)
    samples = standard("RoiAlign", x, boxes, images, output_height=4, output_width=6, sampling_ratio=1)
    largest = samples.reshape(5, 3, 2, 2, 3, 2).max((3, 5))
    check("mmcv.MMCVRoiAlign", [x, rois], largest, mode="max", sampling_ratio=2, **BINS)


def pyramid():
    """Feature maps of a 64x128 image, and for each level two boxes in each image."""
    maps = [floats(2, 3, 32 >> level, 64 >> level) for level in range(4)]
    low = floats(2, 8, 2, low=8, high=12)
    return maps, np.concatenate([low, low + np.float32([5, 10, 20, 40] * 2)[:, None]], -1), np.int64([0] * 8 + [1] * 8)


def aligned_by_level(maps, boxes, images, **options):
    crops = [standard("RoiAlign", x, boxes, images, spatial_scale=0.5 / 2**i, **options) for i, x in enumerate(maps)]
    return np.stack([crops[region % 4][region] for region in range(len(boxes))])


def test_multi_level_roi_align(check):
    maps, boxes, images = pyramid()
    rois = np.column_stack([images, boxes.reshape(-1, 4)]).astype(np.float32)
    expected = aligned_by_level(maps, rois[:, 1:], images, **BINS)
    options = {"featmap_strides": [2.0, 4.0, 8.0, 16.0], "finest_scale": 4, "roi_scale_factor": 1.0, "pool_mode": 1}
    check("mmdeploy.MMCVMultiLevelRoiAlign", [rois, *maps], expected, aligned=1, sampling_ratio=0, **options, **BINS)


def test_pyramid_roi_align(check):
    maps, boxes, images = pyramid()
    expected = aligned_by_level(maps, boxes.reshape(-1, 4), images, output_height=3, output_width=3)
    options = {"pooled_size": 3, "image_size": [64, 128], "fpn_scale": 16}
    check("PyramidROIAlign_TRT", [boxes, *maps], expected.reshape(2, 8, 3, 3, 3), **options)
    small = boxes[..., [1, 0, 3, 2]] / np.float32(1024)
    crops = standard("com.microsoft.CropAndResize", maps[0], small.reshape(-1, 4), np.int32(images), np.int32([3, 3]))
    check("PyramidROIAlign_TRT", [small, *maps], crops.reshape(2, 8, 3, 3, 3), pooled_size=3, legacy=1)


@pytest.mark.parametrize("size", [(3, 4), (1, 2)])
def test_crop_and_resize(check, size):
    inputs = [floats(2, 3, 7, 9), corners(6), np.int32([0, 0, 0, 1, 1, 1]), np.int32(size)]
    options = {"mode": "nearest", "extrapolation_value": 5.0}
    check("com.microsoft.CropAndResize", inputs, standard("com.microsoft.CropAndResize", *inputs, **options), **options)
    expected = standard("com.microsoft.CropAndResize", *inputs).reshape(2, 3, 3, *size)
    boxes = inputs[1].reshape(2, 3, 4, 1)
    check("CropAndResizeDynamic", [inputs[0], boxes], expected, crop_height=size[0], crop_width=size[1])


def test_deformable_attention(check):
    levels, starts = np.int64([[4, 6], [2, 3]]), np.int64([0, 24])
    values, places, weights = floats(2, 30, 2, 4), floats(2, 5, 2, 2, 3, 2, low=-0.2, high=1.2), floats(2, 5, 2, 2, 3)
    expected = 0
    for level, (start, size) in enumerate(zip(starts, levels, strict=True)):
        images = values[:, start : start + size.prod()].transpose(0, 2, 3, 1).reshape(4, 4, *size)
        grid = places[:, :, :, level].transpose(0, 2, 1, 3, 4).reshape(4, 5, 3, 2) * 2 - 1
        samples = standard("GridSample", images, grid).reshape(2, 2, 4, 5, 3)
        expected += np.einsum("nhcqp,nqhp->nqhc", samples, weights[:, :, :, level])
    inputs = [values, levels, starts, places, weights]
    check("MultiscaleDeformableAttnPlugin_TRT", inputs, expected, constants=[1, 2])
    check("mmdeploy.MMCVMultiScaleDeformableAttention", inputs, expected.reshape(2, 5, 8), im2col_step=64)
    with pytest.raises(IngotError, match="out of range"):
        check("MultiscaleDeformableAttnPlugin_TRT", [values, levels, starts + 1, places, weights], expected)


def test_deformable_convolutions(check):
    x, w, bias = floats(2, 4, 6, 5), floats(6, 2, 3, 3), floats(6)
    offsets, mask = floats(2, 36, 3, 7), floats(2, 18, 3, 7)
    twin = {"strides": [2, 1], "pads": [1, 2, 1, 2], "group": 2, "offset_group": 2}
    options = {"stride": [2, 1], "dilation": [1, 1], "constants": [2]}
    expected = standard("DeformConv", x, w, offsets, **twin)
    check(
        "mmdeploy.MMCVDeformConv2d",
        [x, offsets, w],
        expected,
        padding=[1, 1, 2, 2],
        groups=2,
        deform_groups=2,
        **options,
    )
    expected = standard("DeformConv", x, w, offsets, bias, mask, **twin)
    options |= {"padding": [1, 2], "group": 2, "deformable_group": 2, "constants": [3, 4]}
    check("ModulatedDeformConv2d", [x, offsets, mask, w, bias], expected, **options)


def test_norms(check):
    x, gain, shift = floats(2, 6, 4, 5), floats(6), floats(6)
    expected = standard("GroupNormalization", x, gain, shift, opset=21, num_groups=2, epsilon=0.1)
    check("GroupNormalizationPlugin", [x, gain, shift], expected, num_groups=2, eps=0.1, plugin_namespace="")
    y = standard("InstanceNormalization", x, gain, shift, epsilon=0.1)
    check("mmdeploy.TRTInstanceNormalization", [x, gain, shift], y, epsilon=0.1)
    options = {"scales": gain, "bias": shift.tolist(), "epsilon": 0.1, "relu": 1, "alpha": 0.25}
    check("InstanceNormalization_TRT", [x], np.maximum(y, y / 4), **options)


def test_resampling(check):
    x, grid = floats(2, 3, 4, 5), floats(2, 3, 3, 2, low=-2, high=2)
    expected = standard("GridSample", x, grid, mode="nearest", padding_mode="border", align_corners=1)
    check("mmdeploy.grid_sampler", [x, grid], expected, interpolation_mode=1, padding_mode=1, align_corners=1)
    twin = parse("""(float[2,3,4,5] x) => (float[] y) <float[4] scales = {1,1,2,3}> {
        y = Resize <mode = "cubic"> (x, "", scales) }""")
    check("mmdeploy.TRTBicubicInterpolate", [x], *open_oracle(twin).run(None, {"x": x}), scale_factor=[2.0, 3.0])


def test_gathers_and_scatters(check):
    x, index = floats(2, 5, 3), np.int32([[4, 0], [1, 1]])
    check("mmdeploy.GatherTopk", [x, index], np.take_along_axis(x, index[..., None], 1))
    order = np.argsort(x, 1)[:, :2].astype(np.int32)
    check("TopkLastDim", [x], np.sort(x, 1)[:, :2], order, k=2, is_largest=0, axis=1, type_id=0)
    inputs = [x[0], index, floats(2, 2)]
    check("trt.ScatterElements", inputs, standard("ScatterElements", *inputs, reduction="add"), reduction="add")
    inputs = [x, np.int64([[1, 4]]), floats(1, 3)]
    check("mmdeploy.ScatterND", inputs, standard("ScatterND", *inputs))


def test_pillar_scatter(check):
    pillars, image = floats(2, 2, 3), np.zeros((2, 3, 4, 5), np.float32)
    image[0, :, 3, 1], image[0, :, 0, 4], image[1, :, 2, 2] = pillars[0, 0], pillars[0, 1], pillars[1, 0]
    places = np.int32([[[0, 0, 3, 1], [0, 0, 0, 4]], [[1, 0, 2, 2], [1, 0, 99, 99]]])
    check("PillarScatterPlugin", [pillars, places, np.int32([2, 1])], image, dense_shape=[4, 5])


def test_grid_priors(check):
    anchors = floats(3, 4)
    expected = np.concatenate([anchors + [4 * x, 8 * y] * 2 for y in range(2) for x in range(5)])
    check("mmdeploy.GridPriorsTRT", [anchors, floats(2), floats(5)], expected, stride_h=8, stride_w=4)


def attend(q, k, v, mask=0):
    weights = np.exp(q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5 + mask)
    weights /= weights.sum(-1, keepdims=True)
    return weights @ v, weights


def test_scaled_dot_product_attention(check):
    inputs = [floats(2, 3, 8), floats(2, 5, 8), floats(2, 5, 8), floats(3, 5)]
    check("mmdeploy.ScaledDotProductAttentionTRT", inputs, *attend(*inputs))


def layer_norm(x, gamma, beta):
    return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True) * gamma + beta


def activations(x):
    return x[..., None, None]


LENGTHS, OFFSETS = np.int32([4, 2]), np.int32([0, 4, 6])
SEEN = np.arange(4)[:, None] < LENGTHS


def packed(x):
    """From [tokens, batch, ...]."""
    return x.swapaxes(0, 1)[SEEN.T]


def test_berts_embeddings(check):
    ids, kinds = RANDOM.integers(9, size=(4, 2), dtype=np.int32), RANDOM.integers(2, size=(4, 2), dtype=np.int32)
    words, types, places, gamma, beta = floats(9, 8), floats(2, 8), floats(5, 8), floats(8), floats(8)
    weights = {"word_embeddings": words, "token_type_embeddings": types, "position_embeddings": places}
    weights |= {"layernorm_gamma": gamma, "layernorm_beta": beta}
    weights = {f"bert_embeddings_{name}": value for name, value in weights.items()}
    y = activations(layer_norm(words[ids] + types[kinds] + places[:4, None], gamma, beta))
    plugin = "CustomEmbLayerNormPluginDynamic"
    check(plugin, [ids, kinds, SEEN.astype(np.int32)], y, LENGTHS[:, None], output_fp16=0, **weights)
    check(plugin, [packed(ids), packed(kinds), OFFSETS, ids[:, 0]], packed(y), plugin_version="4", **weights)
    with pytest.raises(IngotError, match='version "3" of this plugin is not supported'):
        check(plugin, [ids], y, plugin_version="3")


def test_berts_attention(check):
    x = floats(4, 2, 2, 3, 8)
    y, _ = attend(*x.transpose(3, 1, 2, 0, 4), np.where(SEEN.T, 0, -np.inf)[:, None, None])
    x, y = x.reshape(4, 2, 48, 1, 1), y.transpose(2, 0, 1, 3).reshape(4, 2, 16, 1, 1)
    options = {"hidden_size": 16, "num_heads": 2, "has_mask": 1, "type_id": 0}
    check("CustomQKVToContextPluginDynamic", [x, LENGTHS[:, None]], y, **options)
    options |= {"var_seqlen": 1, "plugin_version": "2"}
    check("CustomQKVToContextPluginDynamic", [packed(x), floats(1), OFFSETS, floats(4)], packed(y), **options)


def test_berts_other_layers(check):
    x, skip, w, gamma, beta, bias = floats(4, 2, 8), floats(4, 2, 8), floats(8, 5), floats(8), floats(8), floats(8)
    y = activations(layer_norm(x + skip + bias, gamma, beta))
    check("CustomSkipLayerNormPluginDynamic", [activations(x), activations(skip)], y, gamma=gamma, beta=beta, bias=bias)
    check("CustomFCPluginDynamic", [activations(x)], activations(x @ w), W=w, out_dims=5)
    check("CustomGeluPluginDynamic", [x], standard("com.microsoft.FastGelu", x, bias), bias=bias)


def test_disentangled_attention(check):
    scores, by_query, by_key = floats(2, 20, 20), floats(2, 20, 16), floats(2, 20, 16)
    query, key = np.indices((20, 20))
    far = np.ceil(np.log(np.maximum(abs(query - key), 4) / 4) / np.log(15 / 4) * 3) + 4
    bucket = np.where(abs(query - key) <= 4, query - key, np.sign(query - key) * far).astype(int)
    column = np.clip(bucket + 8, 0, 15)
    expected = (scores + by_query[:, query, column] + by_key[:, key, column]) / 4
    check("DisentangledAttention_TRT", [scores, by_query, by_key], expected, span=8, factor=0.25)


def test_a_plugins_output_takes_the_type_that_the_model_declares(device):
    model = parse(
        "(float[3] x) => (float[] best, int64[] place) { best, place = TopkLastDim <k = 1, is_largest = 1> (x) }"
    )
    with Model(model, device) as ingot:
        assert_close(ingot(np.float32([1, 3, 2]))[1], np.int64([1]), 0)

"""In FP16, the arithmetic that says where to read stays exact, however large the image is.

The offsets come from convolutions whose operands and results f16 holds exactly, so any error is the coordinates'.
"""

import numpy as np
import pytest
from oracle import compare

WIDTH = 3000
CONSTANTS = f"""float[1,1,1,1] gain = {{2}}, float start = {{2500.25}}, float width = {{{WIDTH}}}, float one = {{1}},
    float limit = {{2501}}, float zero = {{0}}, float seven = {{7}},
    int64[4] grid_shape = {{1, 2, 8, 2}}, int64[2] box_shape = {{8, 4}}, int64[8] images = {{0, 0, 0, 0, 0, 0, 0, 0}},
    float[4] corners = {{2500, 0, 2510, 1}}, int64[1] flat = {{-1}}, int64[4] sizes = {{1, 1, 2, 16}},
    int64[1] first = {{0}}, int64[1] second = {{1}}, float[8] crop = {{0, 0, 0, 0.83, 1, 1, 1, 0.84}},
    float[8] crop_gain = {{0, 0, 0, 0.001, 0, 0, 0, 0}}, int64[4] offset_shape = {{1, 2, 1, 16}}"""
GRID = "small = Div(moves, width)  grid = Reshape(small, grid_shape)  moved = Add(grid, Base)"
SAMPLERS = {
    **{
        f"grid_{mode}_{padding}": f"""{GRID}
            read = GridSample <mode = "{mode}", padding_mode = "{padding}"> (image, moved)"""
        for mode, padding in [("linear", "zeros"), ("cubic", "reflection"), ("nearest", "border")]
    },
    "roi_align": """shifts = Reshape(moves, box_shape)  boxes = Add(shifts, corners)
        read = RoiAlign <output_height = 1, output_width = 3, sampling_ratio = 2> (image, boxes, images)""",
    "resize": """all = Reshape(moves, flat)  move = Slice(all, first, second)  shift = Mul(move, crop_gain)
        box = Add(shift, crop)  read = Resize <mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">
        (image, box, "", sizes)""",
    "deformable_conv": """offsets = Reshape(moves, offset_shape)
        read = DeformConv <strides = [2, 190]> (image, gain, offsets)""",
    "fraction": "place = Add(moves, start)  whole = Floor(place)  read = Sub(place, whole)",
    "moved_fraction": """place = Add(moves, start)  whole = Floor(place)  next = Add(whole, one)
        shifted = Add(place, seven)  read = Sub(shifted, next)""",
    "remainder": "place = Add(moves, start)  read = Mod <fmod = 1> (place, seven)",
    "bound": "place = Add(moves, start)  inside = Less(place, limit)  read = Where(inside, one, zero)",
}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_coordinates_keep_their_fractions(any_device, sampler):
    graph = f"""(float[1,2,8,2] Base, float[1,1,2,{WIDTH}] image, float[1,1,2,16] x) => (float[] y) <{CONSTANTS}> {{
        features = Conv(x, gain)  positive = Abs(features)  moves = Conv(positive, gain)
        {SAMPLERS[sampler]}  y = Conv(read, gain) }}"""
    x = np.random.default_rng(0).integers(-16, 16, (1, 1, 2, 16)) / 64
    compare(any_device, graph, [{"x": x}], opset=19 if sampler == "roi_align" else 22, precision="fp16", tolerance=2e-3)

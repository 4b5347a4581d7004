"""If, Loop and Scan, and the sequences that pass through them."""

import numpy as np
import pytest
from oracle import compare, parse
from runtime import IngotError, Model

SQUEEZE_IF_ONE = """(float[n,{channels},5] x) => (float[] y) <int64[1] one = {{1}}> {{
    shape = Shape(x)  size = Gather(shape, one)  is_one = Equal(size, one)
    chosen = If(is_one) <then_branch = a () => (float[] less) {{ less = Squeeze(x, one) }},
                         else_branch = b () => (float[] same) {{ same = Identity(x) }}>
    y = Relu(chosen) }}"""


def test_a_known_condition_chooses_between_ranks(device):
    compare(device, SQUEEZE_IF_ONE.format(channels=1), [{"n": 1}, {"n": 4}])


def test_an_unknown_condition_must_choose_the_rank_that_was_built(device):
    graph = SQUEEZE_IF_ONE.format(channels="c")
    compare(device, graph, [{"n": 2, "c": 1}])
    x = np.zeros((2, 3, 5), np.float32)
    with Model(parse(graph), device) as ingot, pytest.raises(IngotError, match="branches differ in rank"):
        ingot(x)
    with Model(parse(graph), device, fixed=[x]) as ingot:
        assert ingot(x[:1, :2])[0].shape == (1, 2, 5)


@pytest.mark.parametrize(
    "ending",
    [
        "r = Relu(chosen)  minus = Constant <value_ints = [-1]> ()  flat = Reshape(r, minus)  y = Neg(flat)",
        "sizes = Shape(x)  back = Reshape(chosen, sizes)  y = Add(back, x)",
        "last = Constant <value_ints = [-1]> ()  sums = ReduceSum(chosen, last)  y = Flatten(sums)",
        "y = ReduceMax <keepdims = 0> (chosen)",
    ],
)
def test_both_ranks_run_if_later_nodes_make_them_agree(device, ending):
    graph = SQUEEZE_IF_ONE.format(channels="c").replace("y = Relu(chosen)", ending)
    compare(device, graph, [{"n": 2, "c": 1}, {"n": 2, "c": 3}, {"n": 1, "c": 1}])


def test_data_may_choose_between_ranks(device):
    graph = """(float[n,4] x, bool flag) => (float[] y) <int64[1] minus = {-1}> {
        chosen = If(flag) <then_branch = a () => (float[] flat) { flat = Reshape(x, minus) },
                           else_branch = b () => (float[] square) { t = Transpose(x)  square = MatMul(t, x) }>
        sums = CumSum(chosen, minus)  y = Reshape(sums, minus) }"""
    compare(device, graph, [{"n": 3, "flag": True}, {"n": 3, "flag": False}])


def test_the_branch_is_built_that_later_nodes_can_take(device):
    graph = SQUEEZE_IF_ONE.format(channels="c").replace("Relu(chosen)", "Transpose <perm = [2, 0, 1]> (chosen)")
    compare(device, graph, [{"n": 2, "c": 3}])


def test_branches_give_different_sizes_from_different_outer_values(device):
    graph = """(bool flag, float[n,3] x, float[m,3] z, float[3,2] W) => (float[] y, int64[] count) {
        rows, count = If(flag) <
            then_branch = a () => (float[] twice, int64[] size) { twice = Concat <axis = 0> (x, x)  size = Size(x) },
            else_branch = b () => (float[] some, int64[] found) <float zero = {0}, int64 first = {0}> {
                column = Gather <axis = 1> (z, first)  wanted = Greater(column, zero)
                some = Compress <axis = 0> (z, wanted)  found = Size(some) }>
        y = MatMul(rows, W) }"""
    compare(device, graph, [{"flag": flag, "n": n, "m": 3 * n} for n in (2, 5) for flag in (True, False)])


def test_a_loop_with_no_real_limit_stops_on_its_condition_and_stacks(device):
    graph = """(float[t,n,4] x, float[n,4] first, float[4,4] W) => (int64 count, float[] last, float[] y)
        <int64 endless = {9223372036854775807}, int64 zero = {0}, int64 one = {1}, int64[2] flat = {-1, 4}> {
        shape = Shape(x)  steps = Gather(shape, zero)  any = Less(zero, steps)
        count, last, all = Loop(endless, any, zero, first) <body = step (int64 trip, bool on, int64 i, float[n,4] h)
            => (bool more, int64 j, float[n,4] next, float[n,4] kept) {
            j = Add(i, one)  more = Less(j, steps)  now = Gather(x, i)  past = MatMul(h, W)  sum = Add(now, past)
            next = Tanh(sum)  kept = Identity(next) }>
        rows = Reshape(all, flat)  mixed = MatMul(rows, W)  y = Reshape(mixed, shape) }"""
    compare(device, graph, [{"t": t, "n": n} for t, n in ((4, 2), (1, 1), (19, 3))])


def test_carried_values_grow_and_swap(device):
    graph = """(int64 trips, float[1,2] x, float[3,2] z) => (float[] a, float[] b) {
        a, b = Loop(trips, "", x, z) <body = step (int64 trip, bool on, float[] p, float[] q)
            => (bool more, float[] r, float[] s) { more = Identity(on)  r = Identity(q)  s = Concat <axis = 0> (q, p) }>
        }"""
    compare(device, graph, [{"trips": trips} for trips in (3, 0, 1, 7)])


def test_a_loop_runs_until_what_it_carries_is_long_enough(device):
    graph = """(float[n] x) => (float[] y) <bool yes = {1}, int64 enough = {9}> {
        y = Loop("", yes, x) <body = step (int64 trip, bool on, float[] p) => (bool more, float[] q) {
            q = Concat <axis = 0> (p, x)  size = Size(q)  more = Less(size, enough) }> }"""
    compare(device, graph, [{"n": n} for n in (1, 2, 9)])


def test_loops_and_branches_nest_and_see_the_outermost_values(device):
    graph = """(int64 trips, float[n] x) => (float[] y) <int64 two = {2}, int64 zero = {0}> {
        y = Loop(trips, "", x) <body = outer (int64 i, bool on, float[] p) => (bool more, float[] q) {
            more = Identity(on)
            q = Loop(i, "", p) <body = inner (int64 j, bool still, float[] r) => (bool again, float[] s) {
                again = Identity(still)  rest = Mod(j, two)  even = Equal(rest, zero)
                s = If(even) <then_branch = a () => (float[] longer) { longer = Concat <axis = 0> (r, x) },
                              else_branch = b () => (float[] bent) { bent = Sin(r) }> }> }> }"""
    compare(device, graph, [{"trips": 5, "n": 2}, {"trips": 1, "n": 3}])


def test_scan_along_any_axis_in_either_direction(device):
    graph = """(float[n] first, float[n,t] x, float[t,n] z) => (float[] last, float[] y) {
        last, y = Scan(first, x, z) <num_scan_inputs = 2, scan_input_axes = [1,0], scan_input_directions = [1,0],
            scan_output_axes = [1], scan_output_directions = [1],
            body = step (float[n] h, float[n] a, float[n] b) => (float[n] next, float[n] out) {
                sum = Add(h, a)  next = Mul(sum, b)  out = Neg(next) }> }"""
    compare(device, graph, [{"n": 3, "t": 4}, {"n": 1, "t": 9}])


@pytest.mark.parametrize("joining", ["axis = 0", "axis = 1", "axis = -1", "axis = 1, new_axis = 1"])
def test_a_list_built_in_a_loop_is_joined(device, joining):
    axis = {"axis = 0": 0, "axis = 1": 1, "axis = -1": 2}.get(joining)
    item = "item = Neg(x)" if axis is None else "end = Add(trip, one)  item = Slice(x, zero, end, axis)"
    graph = f"""(int64 trips, float[4,n,5] x) => (float[] y, int64 length)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] axis = {{{axis or 0}}}> {{
        none = SequenceEmpty()
        all = Loop(trips, "", none) <body = step (int64 trip, bool on, seq(float[]) some)
            => (bool more, seq(float[]) longer) {{ more = Identity(on)  {item}  longer = SequenceInsert(some, item) }}>
        y = ConcatFromSequence <{joining}> (all)  length = SequenceLength(all) }}"""
    compare(device, graph, [{"trips": 3, "n": 6}, {"trips": 1, "n": 2}])


@pytest.mark.parametrize("length", ["7", "n"])
def test_items_are_taken_moved_and_erased(device, length):
    graph = f"""(float[2,{length}] x, int64 where) => (float[] item, float[] last, seq(float[]) rest)
        <int64 three = {{3}}, int64 end = {{-1}}> {{
        pieces = SplitToSequence <axis = 1> (x, three)  item = SequenceAt(pieces, where)  last = SequenceAt(pieces, end)
        fewer = SequenceErase(pieces, where)  rest = SequenceInsert(fewer, x, end) }}"""
    compare(device, graph, [{"n": 7, "where": 2}, {"n": 11, "where": -3}, {"n": 4, "where": 0}])
    with Model(parse(graph), device) as ingot, pytest.raises(IngotError, match="must lie inside the sequence"):
        ingot(np.zeros((2, 7), np.float32), np.array(3))


def test_a_known_list_is_mapped_item_by_item(device):
    graph = """(float[n] x, float[m] z, float shift) => (seq(float[]) y) {
        both = SequenceConstruct(x, z)
        y = SequenceMap(both, shift) <body = each (float[] a, float b) => (float[] c) { c = Add(a, b) }> }"""
    compare(device, graph, [{"n": 3, "m": 1}, {"n": 0, "m": 4}])


def test_an_empty_optional_has_no_element(device):
    with Model(parse("(optional(float[2]) x) => (float[2] y) { y = OptionalGetElement(x) }"), device) as ingot:
        assert ingot(np.ones(2, np.float32), np.array(True))[0].tolist() == [1, 1]
        with pytest.raises(IngotError, match="must hold something"):
            ingot(np.ones(2, np.float32), np.array(False))


def test_a_carried_value_may_not_change_its_rank():
    graph = """(int64 trips, float[2] x) => (float[] y) <int64[1] zero = {0}> {
        y = Loop(trips, "", x) <body = step (int64 trip, bool on, float[] p) => (bool more, float[] q) {
            more = Identity(on)  q = Unsqueeze(p, zero) }> }"""
    with pytest.raises(IngotError, match=r"\(Loop\): a value's rank must not vary"):
        Model(parse(graph), "cpu")


SUM_FROM_A_SCALAR = """(float[n] x, int64 trips) => (float[] y, float[] sums) <float zero = {0}> {
    y, sums = Loop(trips, "", zero) <body = b (int64 i, bool on, float[] sum) => (bool go, float[] more, float[] item) {
        go = Identity(on)  step = Cast <to = 1> (i)  term = Add(x, step)
        more = Add(sum, term)  item = Neg(more) }> }"""


def test_the_first_trip_may_change_a_rank(device):
    compare(device, SUM_FROM_A_SCALAR, [{"n": 3, "trips": 4}, {"n": 2, "trips": 1}])
    with Model(parse(SUM_FROM_A_SCALAR), device) as ingot, pytest.raises(IngotError, match="so it must make one"):
        ingot(np.ones(3, np.float32), np.array(0))

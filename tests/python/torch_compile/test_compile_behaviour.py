import copy
import gc
import math
import threading

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
nn = torch.nn
F = nn.functional


@pytest.fixture
def check(backend, assert_like_eager):
    """Calls a function and its compiled twin on copies of each set of arguments."""

    def check(function, *calls, **settings):
        compiled = backend(function, **settings)
        for arguments in calls:
            mine, eagers = copy.deepcopy(arguments), copy.deepcopy(arguments)
            torch.manual_seed(1)
            found = compiled(*mine)
            torch.manual_seed(1)
            assert_like_eager(found, function(*eagers), mine, eagers)
            torch.testing.assert_close(mine, eagers, equal_nan=True)
        assert backend.builds

    return check


def small_network(device):
    layers = (
        nn.Conv2d(16, 16, 3),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 8),
    )
    return nn.Sequential(*layers).eval().to(device)


def test_weights_are_live(backend, device):
    model, x = small_network(device), torch.randn(2, 16, 6, 6, device=device)
    compiled = backend(model)

    def step():
        with torch.enable_grad():
            model(x).sum().backward()
        torch.optim.Adam(model.parameters(), lr=0.1, fused=True).step()

    changes = (
        lambda: None,
        step,
        lambda: (model.train()(x * 5 + 3), model.eval()),
        lambda: model[0].weight.data.neg_(),
        lambda: setattr(model[5].weight, "data", torch.randn(8, 16, device=device)),
        lambda: model.load_state_dict(small_network(device).state_dict(), assign=True),
    )
    for change in changes:
        change()
        torch.testing.assert_close(compiled(x), model(x), atol=1e-4, rtol=1e-4)
    for _ in range(3):
        del model
        gc.collect()
        model = small_network(device)
        torch.testing.assert_close(backend(model)(x), model(x), atol=1e-4, rtol=1e-4)
    assert (backend.builds, backend.left) == (1, "")


def test_new_scalars_need_no_build(check, backend, device):
    def function(x, scale, count):
        return torch.add(x * scale, x, alpha=2).clamp(max=scale / 2).masked_fill(x > 1, -scale) + count, x > scale

    x = torch.randn(4, 8, device=device)
    check(
        function, *((x, scale, count) for scale, count in ((1.5, 2), (2.5, 3), (0.3, -7), (-4.5, 1 << 40), (1e30, 5)))
    )
    # PyTorch takes a number for a constant until it has seen a second value.
    assert (backend.builds, backend.left) == (2, "")


def test_arithmetic_on_scalars_is_pythons(check, backend, device):
    def function(x, scale):
        rows = x.shape[0]
        stretched = F.interpolate(x[None], scale_factor=1.7, mode="linear")
        return x * int(scale), x * round(scale) + rows / 3, x.new_ones(int(rows * 0.7)), stretched, (x / 0) ** scale

    calls = ((torch.randn(size, size + 2, device=device), scale) for size, scale in ((5, 2.5), (7, 0.5), (9, 1.75)))
    check(function, *calls, dynamic=True)


def test_new_sizes_need_no_build(check, backend, device):
    def function(x, count):
        rows, columns = x.shape
        y = x[:, :count].sum(1, keepdim=True) / math.sqrt(columns) + torch.arange(columns, device=device) * rows
        return torch.cat([y, x[1:]]).reshape(-1), x.new_ones(count, 2), F.pad(x, (0, count))[:, -1] + 1

    calls = (
        (torch.randn(rows, columns, device=device), count)
        for rows, columns, count in ((4, 9, 3), (6, 20, 7), (5, 8, 2))
    )
    check(function, *calls, dynamic=True)
    assert (backend.builds, backend.left) == (1, "")


def test_changes_in_place_are_applied(check, backend, device):
    def function(x, cache, place):
        y = x * 1
        y[:, 2:].add_(5)
        y[:, :2].clamp_(0, 0.1)
        y.view(-1)[:5].copy_(x[0, :5])
        y.T[3] = 7
        y[x > 1] = 0
        cache.index_copy_(0, place, y[:1])
        x[1].mul_(2)
        return y, x, cache[1:]

    check(
        function, (torch.randn(4, 8, device=device), torch.zeros(3, 8, device=device), torch.tensor([2], device=device))
    )
    assert (backend.engines, backend.left) == (1, "")


def test_inputs_that_share_memory_see_each_others_changes(backend, device):
    def function(x, y):
        x.add_(1)
        return y * 2

    base = torch.zeros(6, device=device)
    assert backend(function)(base[:4], base[2:]).tolist() == [2, 2, 0, 0]
    assert base.tolist() == [1, 1, 1, 1, 0, 0]


def test_results_keep_strides_and_aliasing(check, backend, device):
    def function(x, image):
        y = x + 1
        return x, x[1], x.clone(), x.clone(), y, y, y.T, y[1:, ::2], y.expand(2, 4, 8), x.T * 2, image.relu()

    image = torch.randn(2, 3, 4, 5, device=device).contiguous(memory_format=torch.channels_last)
    check(function, (torch.randn(4, 8, device=device), image))
    assert (backend.engines, backend.left) == (1, "")


def test_division_rounds_as_in_eager(check, device):
    def function(whole, x):
        return whole // 3, whole // -3, whole % -3, whole.div(3, rounding_mode="trunc"), whole / 3, x // 0.1, x % -0.3

    check(function, (torch.arange(-7, 8, device=device), torch.tensor([1, -1, 0.7, math.inf, math.nan], device=device)))


def test_a_stable_sort_keeps_ties_in_order(check, device):
    x = torch.randint(4, (3, 3000), device=device).float()
    check(lambda x: (x.sort(stable=True), x.sort(stable=True, descending=True)), (x,))


def test_scalars_are_not_rounded_to_16_bits(check, backend, device):
    x = torch.tensor([1e-3, 0.25, 300], dtype=torch.float16, device=device)
    check(lambda x: (x[:2] * 1e5, x * 1e-8, x + torch.tensor(2.0), x.to(torch.bfloat16) / 3), (x,))


def test_what_is_unsupported_stays_with_pytorch_alone(check, backend, device):
    def function(x):
        noise = torch.rand_like(x.exp())
        spectrum = torch.fft.rfft(x * 2 + noise).abs()
        return spectrum.T.softmax(0) + torch.rand(4, device=device), x.double().sum()

    check(function, (torch.randn(4, 8, device=device),))
    assert "fft" in backend.left
    assert "softmax" not in backend.left
    assert (backend.graphs, backend.engines) == (1, 3)


def test_a_literal_that_pytorch_makes_is_a_constant(check, backend, device):
    check(lambda x: x * torch.tensor([1.0, 2, 3]).to(device) + torch.tensor(4.0), (torch.randn(2, 3, device=device),))
    assert (backend.engines, backend.left) == (1, "")


def test_sizes_that_depend_on_data(check, backend, device):
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        calls = ((torch.tensor(x, device=device),) for x in ([1.0, -2, 3], [-1.0, -1, -1], [-1.0, 5, -1]))
        check(lambda x: x[x > 0].exp() * x.argmax().item(), *calls, fullgraph=True)
    assert "exp" not in backend.left


def test_custom_operators_and_branches(check, device):
    @torch.library.custom_op("ingot_test::double_", mutates_args=["x"])
    def double_(x: torch.Tensor) -> None:
        x.mul_(2)

    def function(x):
        y = x + 1
        double_(y[0])
        return torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,)) * 2

    check(function, (torch.ones(2, 3, device=device),), (-4 * torch.ones(2, 3, device=device),), fullgraph=True)


def test_inference_mode_and_autocast(backend, device):
    model, x = small_network(device), torch.randn(2, 16, 6, 6, device=device)
    with torch.inference_mode(), torch.autocast(device, torch.bfloat16):
        torch.testing.assert_close(backend(model)(x), model(x), atol=1e-2, rtol=2e-2)
    assert (backend.builds, backend.left) == (1, "")


@pytest.mark.parametrize(("norm_first", "activation"), [(False, "relu"), (True, "gelu")])
def test_pytorchs_fused_encoder_layer(norm_first, activation, backend, device):
    settings = {"activation": activation, "norm_first": norm_first, "batch_first": True, "device": device}
    layer, x = nn.TransformerEncoderLayer(16, 2, 24, **settings).eval(), torch.randn(3, 5, 16, device=device)
    for parameter in layer.parameters():
        parameter.normal_(0, 0.3)
    causal = torch.ones(5, 5, dtype=torch.bool, device=device).triu(1)

    def function(x):
        return layer(x), layer(x, causal), layer(x, src_key_padding_mask=causal[2:])

    # On a GPU, the fused layer approximates GELU.
    tolerance = 2e-3 if (device, activation) == ("cuda", "gelu") else 1e-5
    torch.testing.assert_close(backend(function)(x), function(x), atol=tolerance, rtol=tolerance)
    assert (backend.builds, backend.left) == (1, "")


def test_gradients_are_left_to_pytorch(backend, device):
    x = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
    cube = backend(lambda x: (x * x * x).sum())
    with torch.enable_grad():
        with pytest.warns(UserWarning, match="gradients"):
            (slope,) = torch.autograd.grad(cube(x), x, create_graph=True)
        slope.sum().backward()
    assert (slope.tolist(), x.grad.tolist(), backend.builds) == ([3, 12], [6, 12], 0)
    assert (cube(x).item(), backend.builds) == (9, 1)


@pytest.mark.parametrize("token", [5, -1])
def test_an_index_out_of_range_fails_its_own_call(token, backend, ingot, device):
    table = nn.Embedding(5, 2, device=device)
    embed = backend(table)
    with pytest.raises(IndexError if device == "cpu" else ingot.InvalidError, match="index"):
        embed(torch.tensor([token], device=device))
    assert torch.equal(embed(torch.tensor([4], device=device))[0], table.weight[4])


@pytest.mark.parametrize("label", [3, -1])
def test_one_hot_refuses_a_class_out_of_range(label, backend, ingot, device):
    encode = backend(lambda labels: torch.nn.functional.one_hot(labels, num_classes=3) * 2)
    assert encode(torch.tensor([[2]], device=device)).tolist() == [[[0, 0, 2]]]
    with pytest.raises((IndexError, RuntimeError) if device == "cpu" else ingot.InvalidError, match="index"):
        encode(torch.tensor([[label]], device=device))


def test_index_fill_counts_a_negative_index_from_the_end(backend, device):
    fill = backend(lambda x, places: x.index_fill(0, places, 7))
    found = fill(torch.zeros(3, 1, device=device), torch.tensor([-1, 0], device=device))
    assert found.tolist() == [[7], [0], [7]]


def test_a_range_of_floats_is_exact_where_it_passes_zero(backend):
    found = backend(lambda x: torch.arange(-1000, 1000, 0.1) + x)(torch.zeros(()))
    torch.testing.assert_close(found, torch.arange(-1000, 1000, 0.1))


def test_an_overflow_of_fp16_is_mended_within_its_call(backend, device):
    compiled = backend(lambda x, up, down: x @ up @ down, options={"precision": "fp16"})
    eye = torch.eye(16, device=device)
    for size, gain in ((1, 1000), (128, 1000), (1, 1e6)):
        found = compiled(torch.full([1, 16], float(size), device=device), eye * gain, eye / 512)
        assert found.unique().tolist() == [size * gain / 512]


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_cuda_graph_holds_only_engines_that_cannot_fail(backend, device):
    x, places = torch.ones(8, device=device), torch.tensor([1, 2], device=device)
    double, pick = backend(lambda x: x * 2), backend(lambda x, places: x[places] + 1)
    pick(double(x), places)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        doubled = double(x)
        with pytest.warns(UserWarning, match="a CUDA graph could not report"):
            picked = pick(doubled, places)
    x.copy_(torch.arange(8))
    graph.replay()
    assert picked.tolist() == [3, 5]


def test_a_graph_that_dynamo_did_not_make(backend):
    graph, x = torch.fx.symbolic_trace(lambda x: (x.relu() * 2,)), torch.tensor([-1.0, 3])
    assert backend.dynamo.compile_graph(graph, [x])(x)[0].tolist() == [0, 6]
    assert backend.builds == 1


def test_integer_division_by_zero_raises_eagers_error(backend):
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        backend(lambda x, y: (x + 1) // y)(torch.tensor([1]), torch.tensor([0]))


def test_threads_share_an_engine(backend):
    compiled, sums = backend(lambda x: (x * 2).sum()), {}
    compiled(torch.zeros(1000))

    def work(number):
        with torch.no_grad():
            sums[number] = {compiled(torch.full([1000], float(number))).item() for _ in range(50)}

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (sums, backend.builds) == ({number: {2000 * number} for number in range(4)}, 1)


def relative_error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


def test_pins_match_the_names_of_modules(backend):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.exact, self.rounded = nn.Linear(16, 16), nn.Linear(16, 16)

        def forward(self, x):
            return self.exact(x), self.rounded(x)

    model, x = Model(), torch.randn(4, 16)
    found = backend(model, options={"precision": "fp16", "pins": {"/exact/*": "fp32"}})(x)
    exact, rounded = map(relative_error, found, model(x))
    assert exact < 1e-6 < 1e-5 < rounded < 2e-3


def test_precision_option(backend, device):
    model, x = small_network(device), torch.randn(2, 16, 6, 6, device=device)
    assert 0 < relative_error(backend(model, options={"precision": "fp16"})(x), model(x)) < 2e-3


@pytest.mark.parametrize("dynamic", [False, True])
def test_quantised_weights_are_live_too(dynamic, backend, device):
    model, x = small_network(device), torch.randn(4, 16, 6, 6, device=device)
    samples = (sample for sample in [x, x[:3] if dynamic else x.cpu().numpy()])
    compiled = backend(model, dynamic=dynamic, options={"precision": "int8", "samples": samples})
    for builds in (1, 2):
        for _ in range(2):
            assert 5e-4 < relative_error(compiled(x), model(x)) < 3e-2
        assert backend.builds == builds
        model[0].weight.data.neg_()


def test_frozen_weights_follow_counted_changes_and_other_models(backend, device):
    x = torch.randn(2, 16, 6, 6, device=device)
    for _ in range(2):
        model = small_network(device)
        compiled = backend(model, options={"freeze": True})
        for _ in range(2):
            model[0].weight.neg_()
            torch.testing.assert_close([compiled(x), compiled(x)], [model(x)] * 2, atol=1e-4, rtol=1e-4)
    assert backend.builds == 4


@pytest.mark.parametrize(("options", "word"), [({"precison": "fp16"}, "precison"), ({"precision": "fp17"}, "fp17")])
def test_wrong_options_are_refused(options, word, backend):
    with pytest.raises(Exception, match=word):
        backend(torch.sin, options=options)(torch.ones(1))


def test_a_failed_build_falls_back_with_a_warning(backend, ingot, monkeypatch):
    def fail(*arguments, **options):
        raise ingot.DeviceError("there is no NVRTC")

    monkeypatch.setattr("ingot.dynamo._subgraph.build", fail)
    with pytest.warns(UserWarning, match="leaves a graph to PyTorch: there is no NVRTC"):
        assert backend(lambda x: (x + 1)[1:] * 2)(torch.ones(3)).tolist() == [4, 4]


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_runs_on_the_current_stream_and_does_not_wait(backend, device):
    compiled = backend(lambda x, step: x.T.T + step, dynamic=True)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        x = torch.zeros(512, 256, device=device)
        for _ in range(3):
            compiled(x, 0.5)
        torch.cuda._sleep(1_000_000_000)
        for step in range(2, 12):
            x = compiled(x * 1, float(step))
        assert not stream.query()
        assert x.unique().tolist() == [65]
    assert backend.builds == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_attention(dtype, backend, assert_like_eager, device):
    """PyTorch chooses among several operators by device, type and mask."""

    def function(q, k, v, mask):
        attend = F.scaled_dot_product_attention
        return (
            attend(q, k, v, is_causal=True),
            attend(q, k, v, mask, scale=0.2),
            attend(q, k[:, :2], v[:, :2], enable_gqa=True),
        )

    q, k, v = torch.randn(3, 2, 20, 4, 32, dtype=dtype, device=device).transpose(2, 3).clone().unbind()
    arguments = q, k, v, torch.rand(2, 1, 20, 20, device=device) > 0.3
    tolerance = 1e-5 if dtype == torch.float32 else 4e-3
    assert_like_eager(backend(function)(*arguments), function(*arguments), atol=tolerance, rtol=tolerance)
    assert (backend.engines, backend.left) == (1, "")

import copy
import importlib
import warnings

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    return request.param


@pytest.fixture
def compiled(ingot):
    torch.compiler.reset()
    return lambda model: torch.compile(model, backend=importlib.import_module("ingot.dynamo").compile_graph)


@pytest.fixture
def engine(ingot, device):
    network = ingot.Network()
    x = network.add_input("x", np.float32, ["rows", "columns"])
    network.add_output("doubled", network.add("Add", x, x))
    network.add_output("places", network.add("NonZero", x))
    return ingot.build(network, device=device)


def test_tensors_come_back_as_tensors_where_they_came_from(engine, device):
    for home in ("cpu", device):
        for x in (torch.arange(6.0, device=home).reshape(2, 3).T, torch.zeros(2, 2, device=home)):
            outputs = engine.run({"x": x})
            torch.testing.assert_close(outputs["doubled"], 2 * x)
            torch.testing.assert_close(outputs["places"], x.nonzero().T)
    with pytest.raises(ValueError, match='"x"'):
        engine.run([x.half()])


def test_runs_are_ordered_with_the_current_stream(ingot):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    network = ingot.Network()
    network.add_output("y", network.add("Neg", network.add_input("x", np.float32, [1 << 20])))
    engine = ingot.build(network, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1 << 20, device="cuda")
        for _ in range(50):
            torch.cuda._sleep(1_000_000)
            x = -engine.run([x + 1])["y"]
        assert x.unique().tolist() == [50]


def test_compile_follows_shapes_and_weights(compiled, device):
    layers = torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.ReLU(), torch.nn.Flatten()
    model = torch.nn.Sequential(*layers).eval().to(device)
    fast = compiled(model)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Ingot")
        for batch in (1, 2, 5, 5):
            x = torch.randn(batch, 3, 6, 6)
            torch.testing.assert_close(fast(x.to(device)).cpu(), copy.deepcopy(model).cpu()(x), atol=1e-4, rtol=1e-4)
            model[0].weight.mul_(-1)
            model[1].running_mean.add_(0.1)


@pytest.mark.parametrize(
    ("function", "reason"), [(lambda x: torch.linalg.qr(x)[1], "qr"), (lambda x: x.add_(1) * 2, "in place")]
)
def test_compile_falls_back_with_a_warning(function, reason, compiled):
    given, expected = torch.eye(3), torch.eye(3)
    with pytest.warns(UserWarning, match=f"(?s)leaves a graph to PyTorch.*{reason}"):
        torch.testing.assert_close(compiled(function)(given), function(expected))
    torch.testing.assert_close(given, expected)


def test_compile_leaves_training_to_pytorch(compiled):
    model = torch.nn.Linear(2, 1)
    with pytest.warns(UserWarning, match="gradients"):
        compiled(model)(torch.ones(2)).backward()
    assert model.weight.grad.tolist() == [[1, 1]]

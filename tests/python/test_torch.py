import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    return request.param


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

import importlib
import logging
import warnings

import pytest


@pytest.fixture(scope="session")
def torch():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    # Eager is the reference, so it must not round to TF32.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield torch


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    return request.param


class Backend(logging.Handler):
    """Compiles with Ingot, and counts what its log says of each graph, and the engines that are built."""

    def __init__(self, torch, dynamo):
        super().__init__()
        self.torch, self.dynamo = torch, dynamo
        self.graphs = self.taken = self.operators = self.engines = self.builds = 0
        self.left = ""

    def __call__(self, function, **settings):
        return self.torch.compile(function, backend=self.dynamo.compile_graph, **settings)

    def emit(self, record):
        if record.msg.startswith("Ingot runs"):
            taken, operators, engines, left = record.args
            self.graphs += 1
            self.taken += taken
            self.operators += operators
            self.engines += engines
            self.left += left


@pytest.fixture
def backend(ingot, torch, monkeypatch, caplog):
    """Without gradients, and with an error where an engine fails to build and PyTorch would hide that."""
    backend = Backend(torch, importlib.import_module("ingot.dynamo"))

    def build(*arguments, **options):
        backend.builds += 1
        return ingot.build(*arguments, **options)

    monkeypatch.setattr("ingot.dynamo._subgraph.build", build)
    monkeypatch.setattr(logging.getLogger("ingot"), "handlers", [backend])
    caplog.set_level(logging.INFO, "ingot")
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Ingot")
        yield backend


@pytest.fixture
def assert_like_eager(torch):
    """Compares types, shapes, values, the strides that matter, and which results and inputs share memory."""
    from torch.utils._pytree import tree_leaves

    def tensors(items):
        return [item for item in tree_leaves(items) if isinstance(item, torch.Tensor) and item.layout == torch.strided]

    def layout(results, inputs):
        filled = [tensor for tensor in tensors([inputs, results]) if tensor.numel()]
        addresses = [tensor.untyped_storage().data_ptr() for tensor in filled]
        return [
            (
                addresses.index(address),
                tensor.storage_offset(),
                [s for s, n in zip(tensor.stride(), tensor.shape, strict=True) if n > 1],
            )
            for address, tensor in zip(addresses, filled, strict=True)
        ]

    def check(found, expected, found_inputs=(), expected_inputs=(), **tolerances):
        torch.testing.assert_close(found, expected, equal_nan=True, **tolerances)
        assert layout(found, found_inputs) == layout(expected, expected_inputs)

    check.layout = layout
    return check


def pytest_terminal_summary(terminalreporter):
    """Prints the counts that tests have recorded, added up by name."""
    totals = {}
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, counts in getattr(report, "user_properties", []):
            if name.startswith("torch.compile"):
                for what, count in counts.items():
                    totals.setdefault(name, {})[what] = totals.get(name, {}).get(what, 0) + count
    for name, counts in totals.items():
        terminalreporter.line(f"{name}: " + ", ".join(f"{count} {what}" for what, count in counts.items()))

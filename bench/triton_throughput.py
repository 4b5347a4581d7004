"""Prints what perf_analyzer gets from a model in Triton, beside the engine alone and an empty model in that server.

Then it watches the server's memory over 100,000 requests. The model's inputs must have no free size but the batch.
"""

import argparse
import csv
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests/integrations"))
from triton_server import Server  # noqa: E402


def empty_model(source: onnx.ModelProto) -> bytes:
    """It takes the same inputs, so that the server moves as much, but gives back only a number for each row."""
    helper, given = onnx.helper, source.graph.input[0]
    rank = len(given.type.tensor_type.shape.dim)
    starts, ends, axes = [0] * (rank - 1), [1] * (rank - 1), list(range(1, rank))
    node = helper.make_node("Slice", [given.name], ["first"], starts=starts, ends=ends, axes=axes)
    first = helper.make_tensor_value_info("first", given.type.tensor_type.elem_type, None)
    graph = helper.make_graph([node], "empty", source.graph.input, [first])
    return bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 9)]).SerializeToString())


def engine_throughput(options: argparse.Namespace, model: onnx.ModelProto) -> float:
    """At the largest batch, with its inputs already on the device."""
    sizes = {
        x.name: [options.batch, *(d.dim_value for d in x.type.tensor_type.shape.dim[1:])] for x in model.graph.input
    }
    shapes = ",".join(f"{name}:{'x'.join(map(str, shape))}" for name, shape in sizes.items())
    command = [options.build / "bin/ingot", "bench", options.model, "--json", "--quiet", "--shapes", shapes]
    command += ["--threads", str(options.threads)] + (["--precision", options.precision] if options.precision else [])
    return float(options.batch / json.loads(subprocess.check_output(command))["median_ms"] * 1000)


def served_throughput(options: argparse.Namespace, server: Server, name: str, *flags: str) -> float:
    report = server.repository.parent / "report.csv"
    command = [options.perf_analyzer, "-m", name, "-i", "grpc", "-u", server.grpc, "--async", "-f", report]
    command += ["--concurrency-range", str(options.batch * (options.instances + 1)), "--input-data", "zero"]
    subprocess.run([*command, "--shared-memory", options.shared_memory, *flags], check=True, stdout=subprocess.DEVNULL)
    return float(next(csv.DictReader(report.read_text().splitlines()))["Inferences/Second"])


def megabytes(server: Server) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]) / 1024


def measure(options: argparse.Namespace, server: Server) -> None:
    model = onnx.load(options.model)
    config = f"max_batch_size: {options.batch} instance_group [{{ count: {options.instances} }}]"
    config += " dynamic_batching { max_queue_delay_microseconds: 1000 }"
    for key in ("precision", "threads"):
        config += f' parameters {{ key: "{key}" value {{ string_value: "{getattr(options, key)}" }} }}'
    alone, served = engine_throughput(options, model), {}
    for name, contents in (("model", options.model.read_bytes()), ("empty", empty_model(model))):
        server.add(name, contents, config, "model.onnx")
        server.load(name)
        served[name] = served_throughput(options, server, name, "-p", "2000", "--stability-percentage", "25")
    share = served["model"] / min(alone, served["empty"])
    print(f"inferences a second: engine alone {alone:.0f}, served {served['model']:.0f}, empty {served['empty']:.0f}")
    print(f"served is {share:.0%} of the lower of the other two")

    sizes = [megabytes(server)]
    for _ in range(options.rounds):
        served_throughput(options, server, "model", "--request-count", "20000")
        sizes.append(megabytes(server))
    print("the server's MiB, every 20,000 requests:", *(f"{size:.1f}" for size in sizes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--server", default=ROOT / "build/triton-wheel/pytriton/tritonserver/bin/tritonserver")
    parser.add_argument("--perf-analyzer", default="perf_analyzer")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--instances", type=int, default=1)
    parser.add_argument("--precision", default="")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--shared-memory", choices=["none", "system", "cuda"], default="none")
    parser.add_argument("--rounds", type=int, default=5, help="of 20,000 requests")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        server = Server(options.server, options.build.resolve(), Path(folder))
        try:
            measure(options, server)
        finally:
            server.stop()


if __name__ == "__main__":
    main()

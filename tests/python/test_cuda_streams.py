"""PyTorch's streams and CUDA graphs around an engine. These need a real GPU."""

import gc
import threading

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")


def tanh_layers(ingot, count=3):
    network = ingot.Network()
    y = network.add_input("x", "float32", ["rows", 512])
    for seed in range(count):
        weights = np.random.default_rng(seed).standard_normal((512, 512), np.float32) / 16
        y = network.add("Tanh", network.add("MatMul", y, weights))
    network.add_output("y", y)
    return ingot.build(network, device="cuda")


def one_node(ingot, operator, dtype, *constants, **options):
    network = ingot.Network()
    network.add_output("y", network.add(operator, *constants, network.add_input("x", dtype, [4]), name="node"))
    return ingot.build(network, device="cuda", **options)


def capture(engine, x, **options):
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, **options):
        result = engine.run([x])["y"]
    return graph, result


@pytest.mark.parametrize("warms_up", [False, True])
def test_a_run_can_be_captured_on_any_stream(ingot, warms_up):
    engine, x = tanh_layers(ingot), torch.randn(64, 512, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3 * warms_up):
            engine.run([x])
    graph, result = capture(engine, x)
    x.normal_()
    graph.replay()
    assert torch.equal(result, engine.run([x])["y"])


def test_a_graph_keeps_its_memory_until_it_is_gone_itself(ingot):
    engine, x, stream = tanh_layers(ingot), torch.randn(8192, 512, device="cuda"), torch.cuda.Stream()
    wanted = engine.run([x])["y"]
    graph, result = capture(engine, x, stream=stream)
    with torch.cuda.stream(stream):
        engine.run([torch.randn(65536, 512, device="cuda")])
    del engine
    gc.collect()
    bystanders = [torch.zeros(4 << 20, device="cuda") for _ in range(16)]
    torch.cuda.synchronize()
    graph.replay()
    assert torch.equal(result, wanted)
    assert not any(each.any() for each in bystanders)


def test_capturing_again_and_again_leaks_nothing(ingot):
    engine, x = tanh_layers(ingot), torch.randn(32768, 512, device="cuda")
    free = []
    for _ in range(12):
        graph, result = capture(engine, x)
        graph.replay()
        del graph, result
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        free.append(torch.cuda.mem_get_info()[0])
    # Each capture has an arena of 128 MiB. The free memory is the whole GPU's, so other programs must leave it alone.
    assert free[2] - free[-1] < 400 << 20


def test_two_graphs_of_one_engine_may_be_replayed_at_once(ingot):
    engine = tanh_layers(ingot, 12)
    inputs = [torch.randn(256, 512, device="cuda") for _ in range(2)]
    wanted = [engine.run([x])["y"] for x in inputs]
    captured = [capture(engine, x) for x in inputs]
    streams = [torch.cuda.Stream() for _ in inputs]
    for _ in range(50):
        for stream, (graph, _) in zip(streams, captured, strict=True):
            with torch.cuda.stream(stream):
                graph.replay()
        torch.cuda.synchronize()
        assert all(torch.equal(result, answer) for (_, result), answer in zip(captured, wanted, strict=True))


@pytest.mark.parametrize("mode", ["global", "thread_local"])
def test_other_work_leaves_a_capture_alone(ingot, mode):
    engines = [tanh_layers(ingot), tanh_layers(ingot)]
    for engine in engines:
        engine.run([np.ones((8, 512), np.float32)])
    x, graph, done = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph(), []
    worker = threading.Thread(target=lambda: done.append(engine.run([np.ones((4096, 512), np.float32)])))
    with torch.cuda.graph(graph, capture_error_mode=mode):
        x += 1
        worker.start()
        worker.join()
        engines.clear()
        gc.collect()
        x += 1
    graph.replay()
    assert done
    assert x.tolist() == [3] * 8


def test_each_threads_default_stream_is_another_stream(ingot):
    engine = tanh_layers(ingot, 12)
    inputs = [torch.randn(256, 512, device="cuda") for _ in range(2)]
    wanted = [engine.run([x])["y"] for x in inputs]
    torch.cuda.synchronize()
    results, together, turn = [], threading.Barrier(2), threading.Lock()

    def work(which):
        stream = torch.cuda.ExternalStream(2)
        with torch.cuda.stream(stream):
            for _ in range(50):
                together.wait(30)
                # Both streams are still busy when both runs have been enqueued, so the runs would start together.
                torch.cuda._sleep(3_000_000)
                with turn:
                    result = engine.run([inputs[which]])["y"]
                stream.synchronize()
                results.append((result, wanted[which]))

    threads = [threading.Thread(target=work, args=(which,)) for which in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    # PyTorch's allocator takes the two streams for one, so comparisons in the threads would share their scratch memory.
    assert [torch.equal(*pair) for pair in results] == [True] * 100


def test_each_replay_draws_new_numbers(ingot):
    graph, result = capture(one_node(ingot, "RandomNormalLike", "float32"), torch.zeros(4, device="cuda"))
    draws = set()
    for _ in range(10):
        graph.replay()
        draws.update(result.tolist())
    assert len(draws) == 40


def test_a_failure_on_the_gpu_comes_from_the_next_call(ingot):
    engine = one_node(ingot, "Gather", "int64", np.float32([1, 2, 3]))
    good, bad = torch.zeros(4, dtype=torch.int64, device="cuda"), torch.tensor([0, 1, 9, 2], device="cuda")
    graph, _ = capture(engine, bad)
    for fail in (lambda: engine.run([bad]), graph.replay):
        for hear in (engine.synchronize, lambda: engine.run([good]), lambda: engine.run([good.cpu().numpy()])):
            fail()
            torch.cuda.synchronize()
            with pytest.raises(ingot.InvalidError, match=r'"node": the index 9 .* size 3'):
                hear()
            hear()
    with pytest.raises(ingot.InvalidError, match=r'^node "node": the index 9'):
        engine.run([bad.cpu()])
    with pytest.raises(ingot.InvalidError, match=r'^node "node": the index 9'):
        engine.run([bad], wait=True)


def test_an_overflow_in_an_enqueued_run_is_an_error_and_the_next_is_right(ingot):
    network = ingot.Network()
    weights = np.eye(16, dtype=np.float32)
    hidden = network.add("MatMul", network.add_input("x", "float32", [1, 16]), weights * 1000, name="gain")
    network.add_output("y", network.add("MatMul", hidden, weights / 512))
    engine = ingot.build(network, precision="fp16", device="cuda")
    x = torch.ones(1, 16, device="cuda")
    graph, result = capture(engine, x)
    engine.run([x * 128])
    with pytest.raises(ingot.Error, match=r'"gain" overflowed FP16.*run again'):
        engine.synchronize()
    assert engine.run([x * 128])["y"].unique().tolist() == [250]
    graph.replay()
    assert result.unique().tolist() == [1000 / 512]
    engine.synchronize()

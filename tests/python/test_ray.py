"""On a real cluster of a head and two workers, which talks to nothing but this machine's loopback."""

import importlib
import importlib.util
import json
import os
import socket
import tempfile
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")

NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "object_store_memory": 80 << 20}


@pytest.fixture(scope="module")
def cluster(ingot, site, root):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, pytest.MonkeyPatch.context() as patch:
        # Without this file, Ray asks the cloud providers' metadata addresses, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 2\n")
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Otherwise Ray reports that it does not report.
        patch.setenv("RAY_USAGE_STATS_REPORT_URL", "")
        # On any system, this keeps Ray to loopback. Otherwise it finds its address by the route to a public one.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("PYTHONPATH", f"{site}{os.pathsep}{root / 'examples/ray'}")
        patch.syspath_prepend(root / "examples/ray")
        import ray.cluster_utils

        settings = {"health_check_period_ms": 500, "worker_register_timeout_seconds": 300, "worker_niceness": 0}
        head = NODE | {"num_cpus": 0, "include_dashboard": False, "_system_config": settings}
        cluster = ray.cluster_utils.Cluster(initialize_head=True, head_node_args=head)
        try:
            for _ in range(2):
                cluster.add_node(**NODE)
            ray.init(cluster.address, _node_ip_address="127.0.0.1")
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


@pytest.fixture(scope="module")
def images(labelled_digits):
    return labelled_digits[1]


@pytest.fixture(scope="module")
def engine(ingot, root):
    return ingot.build(root / "examples/digits/digits.onnx", device="cpu")


def test_map_batches_gives_what_one_process_does_though_a_worker_is_killed(cluster, ingot, engine, images, tmp_path):
    import ray

    victim = tmp_path / "victim"

    class Doomed(importlib.import_module("ingot.ray").Predictor):
        """The first worker to meet row 100 names itself, and waits to be killed with that batch in its hands."""

        def __call__(self, batch):
            worker = ray.get_runtime_context().get_node_id()
            if 100 in batch["row"] and not victim.is_symlink():
                victim.symlink_to(worker)
                time.sleep(600)
            return super().__call__(batch) | {"worker": np.full(len(batch["row"]), worker)}

    rows = [{"row": row, "pixels": image} for row, image in enumerate(images)]
    # This engine has no plan for the workers' device, so each makes its own.
    arguments = [ingot.build(engine, targets=["reference"]), {"images": "pixels"}]
    dataset = ray.data.from_items(rows, override_num_blocks=10).map_batches(
        Doomed, fn_constructor_args=arguments, batch_size=20, compute=ray.data.ActorPoolStrategy(size=2)
    )
    with ThreadPoolExecutor() as pool:
        running = pool.submit(dataset.take_all)
        while not victim.is_symlink():
            assert not running.done(), running.result()
            time.sleep(0.1)
        (node,) = (node for node in cluster.worker_nodes if node.node_id == str(victim.readlink()))
        cluster.remove_node(node, allow_graceful=False)
        cluster.add_node(**NODE)
        found = sorted(running.result(), key=lambda row: row["row"])

    assert [row["row"] for row in found] == list(range(len(images)))
    assert list(found[100]) == ["row", "probabilities", "worker"]
    assert found[100]["worker"] != node.node_id
    expected = engine.run([images])["probabilities"]
    np.testing.assert_allclose([row["probabilities"] for row in found], expected, atol=1e-5)


def test_serve_gathers_requests_into_batches(cluster, engine, images, tmp_path):
    from ray import serve

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(sample):
        with opener.open(f"http://127.0.0.1:{port}", json.dumps(sample).encode(), timeout=120) as answer:
            return json.load(answer)

    engine.save(tmp_path / "digits.engine")
    serve.start(proxy_location="HeadOnly", http_options={"host": "127.0.0.1", "port": port})
    try:
        serve.run(importlib.import_module("serve_batches").application({"engine": tmp_path / "digits.engine"}))
        with ThreadPoolExecutor(50) as pool:
            answers = list(pool.map(ask, images.tolist()))
        with pytest.raises(urllib.error.HTTPError, match="400"):
            ask([1, 2, 3])
    finally:
        serve.shutdown()
    assert max(answer["batch_size"] for answer in answers) > 1
    expected = engine.run([images])["probabilities"]
    np.testing.assert_allclose([answer["probabilities"] for answer in answers], expected, atol=1e-5)

"""The real Triton server, on loopback, with a model repository of its own."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def environment_for(folder: Path) -> dict[str, str]:
    """The CUDA runtime cannot start on Ingot's emulator, so there the server is told that it has no GPU."""
    if "INGOT_EMULATOR_GPU" not in os.environ:
        return dict(os.environ)
    source, library = "int cudaGetDeviceCount(int* count) { *count = 0; return 100; }", folder / "no_gpu.so"
    subprocess.run(["cc", "-shared", "-x", "c", "-", "-o", library], input=source, text=True, check=True)
    return os.environ | {"LD_PRELOAD": str(library)}


class Server:
    """It loads models only when asked to."""

    def __init__(self, program: str, build: Path, folder: Path) -> None:
        self.repository, self.log = folder / "models", folder / "server.log"
        self.repository.mkdir()
        ports = dict(zip(("http", "grpc", "metrics"), free_ports(3), strict=True))
        self.http, self.grpc, self.metrics = (f"127.0.0.1:{port}" for port in ports.values())
        command = [program, f"--model-repository={self.repository}", f"--backend-directory={build}/lib/triton"]
        command += ["--model-control-mode=explicit", "--allow-gpu-metrics=false", "--exit-timeout-secs=10"]
        for protocol, port in ports.items():
            command += [f"--{protocol}-address=127.0.0.1", f"--{protocol}-port={port}"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment_for(folder))
        deadline = time.monotonic() + 120
        while "Started Metrics Service" not in self.log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(self.log.read_text())
            time.sleep(0.05)

    def add(self, name: str, contents: bytes, config: str, file: str) -> None:
        folder = self.repository / name
        (folder / "1").mkdir(parents=True, exist_ok=True)
        (folder / "1" / file).write_bytes(contents)
        (folder / "config.pbtxt").write_text(f'backend: "ingot"\n{config}\n')

    def load(self, name: str) -> None:
        urllib.request.urlopen(f"http://{self.http}/v2/repository/models/{name}/load", b"").close()

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

"""Calls into PyTorch from other processes, so that only they spend seconds importing it."""

import importlib
import multiprocessing
from concurrent import futures
from typing import Any


def call(function: str, *arguments: object) -> Any:
    """Takes "module.function"."""
    module, name = function.split(".")
    return getattr(importlib.import_module(module), name)(*arguments)


class Worker:
    """A process that starts with the first call, and is killed if one hangs."""

    def __init__(self, timeout: float) -> None:
        self.executor = futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.timeout = timeout

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def call(self, function: str, *arguments: object) -> Any:
        try:
            return self.executor.submit(call, function, *arguments).result(self.timeout)
        except futures.TimeoutError:
            self.stop()
            raise TimeoutError(f"no answer in {self.timeout:g} s") from None

    def stop(self) -> None:
        for process in (self.executor._processes or {}).values():
            process.kill()
        self.executor.shutdown(cancel_futures=True)

"""Serves an engine of one input over HTTP, and runs the requests that arrive together as one batch.

serve run --app-dir examples/ray serve_batches:application engine=digits.engine
curl 127.0.0.1:8000 -d "$(python -c 'print([[[0.0] * 8] * 8])')"
"""

import asyncio
from typing import Any

import ingot
import numpy as np
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse


@serve.deployment(num_replicas=2, max_ongoing_requests=128)  # With GPUs, add ray_actor_options={"num_gpus": 1}.
class Server:
    def __init__(self, engine: ingot.Engine) -> None:
        self.engine = engine

    @serve.batch(max_batch_size=64, batch_wait_timeout_s=0.01)
    async def infer(self, samples: list[Any]) -> list[dict[str, Any]]:
        # On another thread, so that the next batch gathers meanwhile.
        outputs = await asyncio.to_thread(self.engine.run, [np.stack(samples)])
        return [
            {"batch_size": len(samples)} | {name: array[row].tolist() for name, array in outputs.items()}
            for row in range(len(samples))
        ]

    async def __call__(self, request: Request) -> JSONResponse:
        (port,) = self.engine.inputs
        # A bad request is refused here, or it would fail the others in its batch.
        try:
            sample = np.array(await request.json(), port.dtype).reshape([int(size) for size in port.shape[1:]])
        except (TypeError, ValueError) as error:
            return JSONResponse({"error": f"expected one row of {port}: {error}"}, status_code=400)
        return JSONResponse(await self.infer(sample))


def application(arguments: dict[str, str]) -> Any:
    # The engine is pickled to each replica, so only this machine needs the file.
    return Server.bind(ingot.load(arguments["engine"]))  # type: ignore[attr-defined,unused-ignore]

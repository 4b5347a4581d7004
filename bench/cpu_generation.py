#!/usr/bin/env python3
"""Times text generation on the CPU in turns with onnxruntime, for an export of onnxruntime-genai's builder.

onnxruntime updates its cache in place, as onnxruntime-genai has it do. Both choose the likeliest token.
"""

import argparse
import itertools
import json
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import ingot
import numpy as np
import onnxruntime

ROUNDS, TURN = 6, 8
PAUSE = 0.3  # Seconds in which one runtime's threads stop spinning, before the other needs the cores.


def onnxruntime_tokens(folder: Path, threads: int, prompt: list[int], count: int) -> Iterator[int]:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", settings, providers=["CPUExecutionProvider"])
    decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    shape = (1, decoder["num_key_value_heads"], len(prompt) + count, decoder["head_size"])
    pasts = [port.name for port in session.get_inputs() if port.name.startswith("past_key_values")]
    caches = {name: onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32)) for name in pasts}
    return decode(session, caches, prompt)


def decode(session: onnxruntime.InferenceSession, caches: dict[str, object], prompt: list[int]) -> Iterator[int]:
    binding = session.io_binding()
    new = prompt
    for length in itertools.count(len(prompt)):
        binding.clear_binding_outputs()
        binding.bind_output("logits")
        for name, cache in caches.items():
            binding.bind_ortvalue_input(name, cache)
            binding.bind_ortvalue_output(name.replace("past_key_values", "present"), cache)
        binding.bind_cpu_input("input_ids", np.array([new]))
        binding.bind_cpu_input("attention_mask", np.ones((1, length), np.int64))
        session.run_with_iobinding(binding)
        new = [int(binding.get_outputs()[0].numpy()[0, -1].argmax())]
        yield new[0]


def seconds_for_a_token(tokens: Iterator[int]) -> float:
    start = time.perf_counter()
    next(tokens)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="an export for the CPU, in FP32 or INT4")
    parser.add_argument("--prompt", type=int, default=2048, metavar="TOKENS")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    prompt = np.random.default_rng(0).integers(1000, size=options.prompt).tolist()
    count = 1 + ROUNDS * TURN

    engine = ingot.build(options.folder / "model.onnx", device="none")
    generator = ingot.Generator(engine, device="cpu", threads=options.threads)
    streams: dict[str, Iterator[int]] = {
        "Ingot": generator.stream(prompt, count),
        "onnxruntime": onnxruntime_tokens(options.folder, options.threads, prompt, count),
    }

    first = {runtime: seconds_for_a_token(tokens) for runtime, tokens in streams.items()}
    later: dict[str, list[float]] = {runtime: [] for runtime in streams}
    for _ in range(ROUNDS):
        for runtime, tokens in streams.items():
            time.sleep(PAUSE)
            later[runtime] += [seconds_for_a_token(tokens) for _ in range(TURN)]
    for runtime in streams:
        print(f"{runtime:12} prompt {first[runtime]:.2f} s, token {1000 * statistics.median(later[runtime]):.2f} ms")
    return 0


if __name__ == "__main__":
    sys.exit(main())

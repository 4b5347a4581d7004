#!/usr/bin/env python3
"""Times text generation on a GPU beside PyTorch, with Llama-shaped decoders, and checks the tokens.

Ingot's times are those of `ingot bench --generate`. PyTorch runs the same weights in FP16 with a static cache, as a
CUDA graph, and leaves out the choice of the token.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ingot
import torch
from peers import captured, median_ms
from seeded_decoders import SIZES, VOCABULARY, Decoder, write_onnx

PROMPT, NEW = 1024, 64
Row = dict[str, float]


def time_ingot(path: Path, batch: int) -> Row:
    command = [Path(ingot.__file__).parent / "bin/ingot", "bench", path, "--generate", f"{PROMPT}:{NEW}x{batch}"]
    result = json.loads(subprocess.check_output([*map(str, command), "--json", "--repeats", "1"]))
    if batch > 1:
        return {f"tokens_per_second_at_{batch}": result["tokens_per_second"]}
    return {name: result[name] for name in ("token_ms", "prompt_tokens_per_second", "bandwidth_share")}


def check_ingot(model: Decoder, path: Path) -> Row:
    """Reports how far the logit of any chosen token is below PyTorch's highest, where a deviation is about 1."""
    free, start = torch.cuda.mem_get_info()[0], time.monotonic()
    generator = ingot.Generator(ingot.build(path, device="none"), device="cuda")
    build_seconds = time.monotonic() - start
    prompts = [torch.randint(VOCABULARY, (length,)).tolist() for length in (PROMPT, 300, 7)]
    answers = generator.generate(prompts[:1], NEW) + generator.generate(prompts[1:], NEW)
    used = free - torch.cuda.mem_get_info()[0]
    gaps = []
    for prompt, answer in zip(prompts, answers, strict=True):
        tokens = torch.tensor([prompt + answer[:-1]])
        logits = model(tokens, torch.arange(tokens.shape[1]))[0, -NEW:].float()
        gaps.append((logits.amax(1) - logits[torch.arange(NEW), answer]).max().item())
    return {"build_seconds": build_seconds, "gpu_gb": used / 1e9, "worst_logit_gap": max(gaps)}


def time_pytorch(model: Decoder, compiles: bool) -> Row:
    tokens, positions = torch.randint(VOCABULARY, (1, PROMPT + 1)), torch.arange(PROMPT + 1)
    prompt, token = (tokens[:, :-1], positions[:-1]), (tokens[:, -1:], positions[-1:])
    row = {
        "pytorch_prompt_tokens_per_second": 1e3 * PROMPT / median_ms(captured(lambda: model(*prompt)), 10),
        "pytorch_token_ms": median_ms(captured(lambda: model(*token)), NEW),
    }
    if compiles:
        compiled = torch.compile(model.__call__, dynamic=False, options={"coordinate_descent_tuning": True})
        row["compiled_token_ms"] = median_ms(captured(lambda: compiled(*token)), NEW)
    return row


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--weights", nargs="+", choices=["fp16", "int4"], default=["int4", "fp16"])
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 64])
    parser.add_argument("--compile", action="store_true", help="also time torch.compile, which takes minutes")
    options = parser.parse_args()
    torch.manual_seed(0)
    with torch.device("cuda"), tempfile.TemporaryDirectory() as folder:
        model, path = Decoder(options.size, PROMPT + NEW), Path(folder, "model.onnx")
        for weights in options.weights:
            write_onnx(model, weights == "int4", path)
            row = check_ingot(model, path)
            row["file_gb"] = path.with_suffix(".data").stat().st_size / 1e9
            for batch in options.batches:
                row |= time_ingot(path, batch)
            # This is the peak of all runs so far, which is why the smaller weights come first.
            row["host_gb"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
            print(json.dumps({"size": options.size, "weights": weights, **row}), flush=True)
        print(json.dumps({"size": options.size, **time_pytorch(model, options.compile)}))
    return 0


if __name__ == "__main__":
    sys.exit(main())

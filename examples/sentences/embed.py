"""Prints how close each sentence is to the first: embed.py SENTENCE...

It needs `pip install huggingface_hub 'tokenizers<1'`. The two scripts beside it do the same with the command line.
"""

import sys

import ingot
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"

engine = ingot.build(hf_hub_download(MODEL, "onnx/model.onnx"), precision="fp16")
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.enable_padding()

tokens = tokenizer.encode_batch(sys.argv[1:])
ids, mask = np.array([each.ids for each in tokens]), np.array([each.attention_mask for each in tokens])
outputs = engine.run({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
embeddings = (outputs["last_hidden_state"] * mask[..., None]).sum(axis=1)
embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
for sentence, similarity in zip(sys.argv[1:], embeddings @ embeddings[0], strict=True):
    print(f"{similarity:5.2f} {sentence}")

"""Turns sentences into the inputs of a BERT-like model: encode.py TOKENIZER.json INPUTS.npz SENTENCE..."""

import sys

import numpy as np
from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file(sys.argv[1])
tokenizer.enable_padding()
encodings = tokenizer.encode_batch(sys.argv[3:])
np.savez(
    sys.argv[2],
    input_ids=[encoding.ids for encoding in encodings],
    attention_mask=[encoding.attention_mask for encoding in encodings],
    token_type_ids=[encoding.type_ids for encoding in encodings],
)

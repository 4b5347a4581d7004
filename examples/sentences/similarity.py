"""Prints how close each sentence is to the first, from a model's states: similarity.py INPUTS.npz STATES.npy"""

import sys

import numpy as np

mask = np.load(sys.argv[1])["attention_mask"]
embeddings = (np.load(sys.argv[2]) * mask[..., None]).sum(axis=1)
embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
print((embeddings @ embeddings[0]).round(2))

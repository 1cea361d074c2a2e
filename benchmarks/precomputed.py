"""An embedder that costs next to nothing, so that a benchmark measures the store."""

import re
import zlib

import numpy as np
from langchain_core.embeddings import Embeddings

# Like a real model's, its vectors vary in far fewer directions than they have dimensions.
DIRECTIONS = 24


class Precomputed(Embeddings):
    def __init__(self, size=384):
        self.basis = np.random.default_rng(0).normal(size=(DIRECTIONS, size)).astype(np.float32)

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        data = text.encode()
        random = np.random.default_rng([zlib.crc32(data), zlib.adler32(data)])
        return random.standard_normal(DIRECTIONS, np.float32) @ self.basis


class Clustered(Precomputed):
    """A text that opens with `t7x123` lies in cluster 7, at a spot that 123 chooses."""

    def embed_query(self, text):
        if not (opening := re.match(r"(t\d+)x\d+", text)):
            return super().embed_query(text)
        return super().embed_query(opening[1]) + 0.7 * super().embed_query(opening[0])

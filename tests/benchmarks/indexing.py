"""Texts per second into a stored base, beside fastembed's encoding alone on the same model."""

import tempfile

import numpy as np
from bench import read, timed
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType

import cbr
from cbr_models.dense import DenseEncoder
from cbr_models.files import ModelFiles

MODEL, LENGTH = "Xenova/all-MiniLM-L6-v2", 256

if __name__ == "__main__":
    texts = [f"{row['title']}\n{row['text']}" for row in read("scifact/corpus.jsonl")[:512]]
    TextEmbedding.add_custom_model("peer", PoolingType.MEAN, True, ModelSource(hf=MODEL), 384)
    peer = TextEmbedding("peer", specific_model_path=str(ModelFiles.find(MODEL).folder))
    peer.model.tokenizer.enable_truncation(LENGTH)
    peer.model.tokenizer.enable_padding()
    assert np.allclose(
        list(peer.embed(texts[:8])), DenseEncoder.load(MODEL).encode_documents(texts[:8]), atol=1e-4
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        cbr.open(folder, {"search": {"fields": ["text"], "dense": MODEL}}) as base,
    ):
        base.warm()
        own = len(texts) / timed(base.add, [{"text": text} for text in texts])
    print(f"cbr: {own:.1f} texts a second")
    for size in (256, 8):
        rate = len(texts) / timed(list, peer.embed(texts, batch_size=size))
        print(f"fastembed, batches of {size}: {rate:.1f}; cbr is {own / rate:.2f}x as fast")

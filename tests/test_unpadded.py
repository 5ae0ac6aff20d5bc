"""The CPU's own path through the encoder, against transformers'."""

import random

import pytest
import torch
from helpers import new_extractor, tiny_encoder


def sentences(count):
    rng = random.Random(0)
    return ["<e1>Dorafen</e1> " + "was " * rng.randrange(60) + "by <e2>KRX2</e2>." for _ in range(count)]


def encode(extractor, texts):
    inputs = extractor.processor(texts[1:], support={"inhibits": texts[:1]})
    return extractor.model.encode(inputs["input_ids"], inputs["attention_mask"], inputs["marker_positions"])


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_vectors_and_gradients_agree_with_transformers(tmp_path, kind, training, monkeypatch):
    extractor = new_extractor(tiny_encoder(tmp_path, kind))
    model = extractor.model.train(training)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0

    def run():
        vectors = encode(extractor, sentences(70))
        return vectors, torch.autograd.grad(vectors.cumsum(1).square().mean(), list(model.parameters()))

    fast = run()
    monkeypatch.setattr("modeling_fsre.models.encoding.can_unpad", lambda _: False)
    torch.testing.assert_close(fast, run(), atol=1e-5, rtol=1e-3)


def test_dropout_follows_the_seed_and_is_as_strong_as_in_transformers(encoder, monkeypatch):
    extractor = new_extractor(encoder, normalize=False)
    clean = encode(extractor, sentences(70))
    extractor.model.train().encoder.embeddings.dropout.p = 0.0  # That one is transformers' own on both paths.

    @torch.no_grad()
    def noise(seed):
        torch.manual_seed(seed)
        return encode(extractor, sentences(70)) - clean

    def strength():
        return torch.stack([noise(seed) for seed in range(8)]).square().mean().item()

    assert torch.equal(noise(0), noise(0)) and not torch.equal(noise(0), noise(1))
    fast = strength()
    monkeypatch.setattr("modeling_fsre.models.encoding.can_unpad", lambda _: False)
    assert fast == pytest.approx(strength(), rel=0.07)

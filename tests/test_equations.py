"""Each equation of the papers against a plain loop."""

import math

import pytest
import torch
from helpers import QUERY, S, new_extractor

from modeling_fsre.models.layers import SupportVectors

PAPER = {"normalize": False, "scale": 1.0, "entity_weight": 0.0}
WIDTH = 64


def episode(counts=(2, 3, 1), fill=torch.randn):
    torch.manual_seed(1)
    labels = torch.tensor([n for n, count in enumerate(counts) for _ in range(count)])
    examples, texts = fill(len(labels), WIDTH).requires_grad_(), fill(len(counts), WIDTH).requires_grad_()
    return SupportVectors(examples, labels, texts, torch.ones(len(counts), dtype=torch.bool), examples[:0])


def own(support, n):
    return [vector for vector, label in zip(support.examples.tolist(), support.labels, strict=True) if label == n]


def basic(support, n):
    return [sum(column) / len(column) for column in zip(*own(support, n), strict=True)]


def dot(first, second):
    return sum(a * b for a, b in zip(first, second, strict=True))


def softmax(values):
    return [math.exp(v - max(values)) / sum(math.exp(w - max(values)) for w in values) for v in values]


def test_pair_and_relation_vectors_are_the_papers(encoder):
    extractor = new_extractor(encoder, **PAPER)
    model, inputs = extractor.model, extractor.processor(QUERY, support=S)
    vectors = model.encode(inputs["input_ids"], inputs["attention_mask"], inputs["marker_positions"])
    for row in (0, int(inputs["text_index"][0])):
        words = model.get_input_embeddings()(inputs["input_ids"][row][inputs["attention_mask"][row] == 1])
        positions = inputs["marker_positions"][row].tolist()
        if row == 0:
            words[positions] = model.markers.weight
        states = model.encoder(inputs_embeds=words[None]).last_hidden_state[0]
        halves = (states[positions[0]], states[positions[2]]) if row == 0 else (states[0], states.mean(0))
        torch.testing.assert_close(vectors[row], torch.cat(halves), atol=1e-4, rtol=0)


def test_plain_prototypes(encoder):
    support = episode()
    found = new_extractor(encoder, "Proto", **PAPER).model.fit(support).prototypes
    torch.testing.assert_close(found, torch.tensor([basic(support, n) for n in range(3)]))


def test_kepn_gate(encoder):
    support = episode()
    expected = [
        [r * math.tanh(abs(r / p - 1)) + p for r, p in zip(support.texts[n].tolist(), basic(support, n), strict=True)]
        for n in range(3)
    ]
    torch.testing.assert_close(new_extractor(encoder, **PAPER).model.fit(support).prototypes, torch.tensor(expected))


@pytest.mark.parametrize("loss", ["cluster", "triplet"])
@pytest.mark.parametrize("counts", [(2, 3, 1), (1, 1, 1)])
def test_kepn_losses(encoder, loss, counts):
    model = new_extractor(encoder, margin=3.0, alpha=0.4, metric_loss=loss, **PAPER).model
    support, prototypes, terms = episode(counts), torch.randn(3, WIDTH), []
    for n, anchor in enumerate(prototypes.tolist()):
        near = [math.dist(anchor, vector) for vector in own(support, n)]
        far = [math.dist(anchor, vector) for other in range(3) if other != n for vector in own(support, other)]
        if loss == "cluster":
            terms.append(max(0, max(near) - min(far) + 3) + max(0, max(near) - sum(near) / len(near)))
        else:
            terms += [max(0, positive - negative + 3) for positive in near for negative in far]
    assert sum(terms) > 0
    assert model.method_loss(None, None, prototypes, support).item() == pytest.approx(
        0.4 * sum(terms) / len(terms), 1e-5
    )


@pytest.mark.parametrize("heads", [1, 8])
def test_sact_attention_and_fusion(encoder, heads):
    model, support, size = (
        new_extractor(encoder, "SACT", prototype_heads=heads, **PAPER).model,
        episode(),
        WIDTH // heads,
    )
    assert model.fusion.epsilon == model.fusion.beta == 0.5
    torch.nn.init.constant_(model.fusion.beta, 0.3)
    prototypes, layers = [basic(support, n) for n in range(3)], model.attention
    query, key, value = (
        [[dot(row, p) for row in layer.weight.tolist()] for p in prototypes]
        for layer in (layers.query, layers.key, layers.value)
    )
    expected = []
    for i in range(3):
        expected.append([])
        for feature in range(WIDTH):
            head = slice(feature // size * size, (feature // size + 1) * size)
            alpha = softmax([dot(query[i][head], key[j][head]) / math.sqrt(size) for j in range(3)])
            enhanced = prototypes[i][feature] + sum(alpha[j] * value[j][feature] for j in range(3))
            expected[i].append(0.5 * enhanced + 0.3 * support.texts[i, feature].item())
    torch.testing.assert_close(model.fit(support).prototypes, torch.tensor(expected))


def test_contrastive_center_loss(encoder):
    model = new_extractor(encoder, "SACT", gamma=0.7, **PAPER).model
    queries, centers, labels = torch.randn(4, WIDTH), torch.randn(3, WIDTH), [2, 0, 0, 1]
    expected = 0
    for query, label in zip(queries.tolist(), labels, strict=True):
        squared = [math.dist(query, center) ** 2 for center in centers.tolist()]
        expected += 0.5 * squared[label] / (sum(squared) - squared[label] + 1)
    assert model.method_loss(queries, torch.tensor(labels), centers, None).item() == pytest.approx(0.7 * expected, 1e-5)


@pytest.mark.parametrize(("method", "off"), [("KEPN", {"alpha": 0.0}), ("SACT", {"gamma": 0.0})])
def test_the_loss_is_cross_entropy_of_dot_products_plus_the_methods_own(encoder, method, off):
    extractor = new_extractor(encoder, method, **PAPER, **off)
    inputs, labels = extractor.processor([QUERY], support=S), torch.tensor([1])
    plain = extractor.model(**inputs, labels=labels)
    assert plain.loss.item() == pytest.approx(-plain.logits[0].log_softmax(0)[1].item(), abs=1e-5)
    assert new_extractor(encoder, method, **PAPER).model(**inputs, labels=labels).loss > plain.loss


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("zeros", ["examples", "texts", "both"])
@pytest.mark.parametrize("method", ["KEPN", "SACT", "Proto"])
def test_values_and_gradients_are_finite_at_zero_features_and_one_shot(encoder, method, zeros, normalize):
    model, support = new_extractor(encoder, method, normalize=normalize).model, episode((1, 1, 1))
    for name in ("examples", "texts") if zeros == "both" else (zeros,):
        getattr(support, name).data.zero_()
    classifier = model.fit(support)
    logits, none = model.score(support.examples, classifier)
    loss = (
        logits.sum() + none.sum() + model.method_loss(support.examples, support.labels, classifier.prototypes, support)
    )
    loss.backward()
    assert loss.isfinite() and support.examples.grad.isfinite().all()
    assert method == "Proto" or support.texts.grad.isfinite().all()


@pytest.mark.parametrize("method", ["KEPN", "SACT"])
def test_bf16_gives_fp32_scores_and_finite_gradients(encoder, method):
    extractor = new_extractor(encoder, method, **PAPER)
    model, inputs = extractor.model.to(torch.bfloat16).train(), extractor.processor([QUERY], support=S)
    output = model(**inputs, labels=torch.tensor([0]))
    output.loss.backward()
    assert output.logits.dtype == torch.float32
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)


@pytest.mark.parametrize("negatives", [4, 40, 200])  # Fewer rows than features, and more.
def test_the_ridge_fits_minimise_their_losses(encoder, negatives):
    model = new_extractor(encoder, ridge_weight=1.0, negative_weight=1.0).model
    support = episode()._replace(negatives=torch.randn(negatives, WIDTH))
    fitted = model.fit(support)
    examples, others = (torch.nn.functional.normalize(rows.detach()) for rows in (support.examples, support.negatives))
    examples = torch.cat([examples, torch.nn.functional.normalize(support.texts.detach())])
    targets = torch.cat([support.members, torch.eye(3)], 1)
    for found, share in ((fitted.weights, 0), (fitted.detectors, min(1, 9 / negatives))):
        weights = found.detach().requires_grad_()
        errors = (weights @ examples.T - targets).square().sum()
        errors = errors + share * (weights @ others.T).square().sum()
        (errors + 0.3 * (weights - fitted.prototypes.detach()).square().sum()).backward()
        assert weights.grad.abs().max() < 1e-4


def test_every_ablation_changes_the_loss(encoder):
    variants = [("KEPN", {}), ("SACT", {}), ("SACT", {"prototype_heads": 0}), ("SACT", {"gamma": 0.0})]
    variants += [("KEPN", {"relation_vectors": kept}) for kept in ("global", "local", "none")]
    variants += [("KEPN", {"fusion": fusion}) for fusion in ("add", "concatenate", "weighted_gate", "attention")]
    variants += [("KEPN", {"metric_loss": loss}) for loss in ("triplet", "none")]
    losses = set()
    for method, config in variants:
        extractor = new_extractor(encoder, method, **config)
        losses.add(extractor.model(**extractor.processor([QUERY], support=S), labels=torch.tensor([0])).loss.item())
    assert len(losses) == len(variants) and all(map(math.isfinite, losses))

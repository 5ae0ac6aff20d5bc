"""What our speed is measured against: the published code's way, sentence-transformers, and bare matrix products."""

import copy
import time

import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModel

from modeling_fsre.models.matmul import resolve_dtype

PUBLISHED_LENGTH = 128


def seconds(work, repeats=2):
    """The best of a few runs. The first one pays for compiling kernels."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def multiply_rate(dtype, device):
    """Operations a second of the fastest matrix product that torch has for this precision."""
    rows, inner, outer = (8192, 4096, 4096) if device.type == "cuda" else (1024, 768, 3072)
    x, weight = torch.randn(rows, inner, device=device), torch.randn(outer, inner, device=device)
    if dtype == torch.int8:
        packed = torch.ops.onednn.qlinear_prepack(weight.to(dtype), [rows, inner])
        arguments = x.to(torch.uint8), 1.0, 128, packed, torch.ones(outer), torch.zeros(outer, dtype=torch.long), None
        product = torch.ops.onednn.qlinear_pointwise
        arguments += (1.0, 0, resolve_dtype("auto", device), "none", [], "")
    elif device.type == "cpu":
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), rows)
        product, arguments = torch.ops.mkldnn._linear_pointwise, (x.to(dtype), packed, None, "none", [], "")
    else:
        product, arguments = torch.nn.functional.linear, (x.to(dtype), weight.to(dtype))
    return 20 * 2 * rows * inner * outer / seconds(lambda: [product(*arguments) is None for _ in range(20)], 5)


def sentence_transformer(folder, dtype):
    encoder = SentenceTransformer(str(folder), model_kwargs={"dtype": dtype})
    encoder.max_seq_length = PUBLISHED_LENGTH
    return encoder


def marked(pair):
    """One token for each marker, so that the peer's sequences are as long as ours."""
    return pair.marked().replace("<e1>", " @ ").replace("</e1>", " # ").replace("<e2>", " $ ").replace("</e2>", " % ")


class Published:
    """The same model run as the papers' code runs it: transformers' BERT in fp32, every sequence padded to 128."""

    def __init__(self, model, folder):
        self.model = copy.deepcopy(model)
        self.model.encoder = AutoModel.from_pretrained(folder, add_pooling_layer=False).to(model.device)
        self.model.encode = self.encode
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-5)

    def encode(self, input_ids, attention_mask, marker_positions):
        padding = (0, PUBLISHED_LENGTH - input_ids.shape[1])
        ids, mask = (torch.nn.functional.pad(tensor, padding) for tensor in (input_ids, attention_mask))
        states = self.model.encoder(ids, mask).last_hidden_state
        rows = torch.arange(len(ids), device=ids.device)[:, None]
        return states[rows, marker_positions[:, 0::2].clamp(min=0)].flatten(1)

    def run(self, batch):
        return self.model(**{name: value.to(self.model.device) for name, value in batch.items()})

    @torch.no_grad()
    def infer(self, batch):
        self.model.eval()
        return self.run(batch).logits.cpu()

    def step(self, batch):
        self.model.train()
        self.run(batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 10)
        self.optimizer.step()
        self.optimizer.zero_grad()

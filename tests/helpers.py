"""Tiny models, made-up data and ways to run the product, for all tests."""

import json
import os
import random
import string
import subprocess
import sys
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

import modeling_fsre

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
FEWREL = Path(os.environ["FEWREL_DIR"]).resolve() if os.environ.get("FEWREL_DIR") else None
SAMPLES = Path(os.environ["FSRE_SAMPLES"]).resolve() if os.environ.get("FSRE_SAMPLES") else None

S = {
    "inhibits": [
        "<e1>Velotinib</e1> blocks <e2>KRX2</e2> in liver cells.",
        "<e2>PLM4</e2> was suppressed by <e1>dorafen</e1>.",
    ],
    "acquired": [
        "<e1>Norvane</e1> bought <e2>Tessalo</e2> last spring.",
        "<e2>Quillon</e2> was taken over by <e1>Brantic</e1>.",
        "<e1>Ombrex</e1> completed its purchase of <e2>Faldor</e2>.",
    ],
    "based in": ["<e1>Tessalo</e1> has its head office in <e2>Port Ardle</e2>."],
}
QUERY = {"text": "Dorafen inhibits KRX2.", "head": [0, 7], "tail": [17, 21]}
DOCUMENT = {"text": "Brantic bought Ombrex, while Faldor stayed independent.", "entities": [[0, 7], [15, 21], [29, 35]]}
VERBS = [f"verb{letter}" for letter in string.ascii_lowercase]
_WORDS = ["the", "samples", "were", "stored", "overnight", "dorafen", "inhibits", "krx2"]
_WORDS += ["bought", "was", "by", "in", "of", "and"]


def tiny_encoder(folder, kind="bert"):
    """Saves a random two-layer encoder. BERT's kin get a WordPiece tokenizer, the others a byte-level one."""
    special = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
    if kind in ("bert", "distilbert"):
        letters = string.ascii_lowercase + string.digits + string.punctuation
        tokens = [
            *special,
            *(f"[unused{n}]" for n in range(4)),
            *letters,
            *(f"##{c}" for c in letters),
            *_WORDS,
            *VERBS,
        ]
        backend = Tokenizer(models.WordPiece({token: n for n, token in enumerate(tokens)}, unk_token="[UNK]"))
        backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        backend.decoder = decoders.WordPiece()
    else:
        tokens = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet())]
        backend = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, []))
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    backend.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    names = dict(zip(("cls_token", "pad_token", "sep_token", "unk_token"), special, strict=True))
    PreTrainedTokenizerFast(tokenizer_object=backend, model_max_length=128, **names).save_pretrained(folder)

    sizes = {"vocab_size": len(tokens), "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 64, "max_position_embeddings": 160}
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2}
    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.for_model(kind, initializer_range=0.2, **sizes, **ids)).save_pretrained(folder)
    return folder


def new_extractor(encoder, method="KEPN", dtype="float32", marked_text=False, **config):
    from transformers import AutoTokenizer

    torch.manual_seed(0)
    config = {"normalize": True, "scale": 8.0, "entity_weight": 0.5} | config
    model = getattr(modeling_fsre, f"{method}ForFewShotRE").from_encoder(AutoModel.from_pretrained(encoder), **config)
    torch.nn.init.normal_(model.markers.weight, std=0.2)
    processor = modeling_fsre.FewShotREProcessor(AutoTokenizer.from_pretrained(encoder), marked_text=marked_text)
    return modeling_fsre.FewShotREPipeline(model, processor=processor, device="cpu", dtype=dtype)


def made_up_fewrel(folder, items=12):
    """Files in FewRel's layout, in which a relation is told by its verb."""
    rng, names = random.Random(0), {}

    def item(verb):
        head, tail, other = ("".join(rng.choices(string.ascii_lowercase, k=3)).title() for _ in range(3))
        tokens = [head, verb, tail, *rng.choices(_WORDS, k=rng.randrange(2, 6)), other, "."]
        return {"tokens": tokens, "h": [head.lower(), "", [[0]]], "t": [tail.lower(), "", [[2]]]}

    for split, numbers in (("train_wiki", range(14)), ("val_wiki", range(14, 26))):
        content = {f"P{n}": [item(VERBS[n]) for _ in range(items)] for n in numbers}
        (folder / f"{split}.json").write_text(json.dumps(content))
        names |= {f"P{n}": [VERBS[n], f"the head {VERBS[n]} the tail"] for n in numbers}
    (folder / "pid2name.json").write_text(json.dumps(names))
    return folder


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def by_label(ranking):
    return {entry["label"]: entry["score"] for entry in ranking}


def run(*command, check=True, env=None, **kwargs):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | (env or {}), **kwargs
    )
    assert not check or done.returncode == 0, done.stderr[-3000:]
    return done


def without_package(code, cwd, env=None):
    """Runs Python code in a process that can import neither our package nor what only training needs."""
    block = "import sys; sys.modules.update(dict.fromkeys(['modeling_fsre', 'datasets', 'evaluate', 'peft']))\n"
    return run(sys.executable, "-c", block + code, cwd=cwd, env=env, stdin=subprocess.DEVNULL).stdout

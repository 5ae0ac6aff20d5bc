"""Times every interface beside its peers, and writes results/speed-DEVICE.json. Run it on an idle machine."""

import argparse
import json
import os
import random
import runpy
import subprocess
import sys
import tempfile
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import torch
from peers import Published, marked, multiply_rate, seconds, sentence_transformer
from transformers import AutoModel, AutoTokenizer, BertConfig, BertTokenizer

import modeling_fsre as fsre
from modeling_fsre.cli.common import quieten_libraries
from modeling_fsre.evaluation.episodic import SETTINGS
from modeling_fsre.hub.export import export
from modeling_fsre.hub.record import environment
from modeling_fsre.models.matmul import has_int8, resolve_dtype
from modeling_fsre.training.build import build

ENCODERS = {"MiniLM-L6": "sentence-transformers/all-MiniLM-L6-v2", "BERT-base": "google-bert/bert-base-uncased"}
SHAPES = {"MiniLM-L6": {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}, "BERT-base": {}}
GPU = torch.cuda.is_available()
WITHOUT_BF16 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


class Bench:
    """One encoder's measurements. A rate is pairs a second."""

    def __init__(self, name, folder):
        self.name, self.encoder, self.checkpoint, self.folder = name, folder / "encoder", folder / "kepn", folder
        self.relations = list(fsre.fewrel_relations("val_wiki").values())
        self.short = [pair for relation in self.relations for pair in relation.examples if pair.marked()]
        random.Random(0).shuffle(self.short)
        long = [
            pair for s in ("val_nyt", "val_pubmed") for r in fsre.fewrel_relations(s).values() for pair in r.examples
        ]
        self.long = sorted(long, key=lambda pair: -len(pair.text))[:1000][::-1]
        self.size = (256 if name == "BERT-base" else 1024) * (8 if GPU else 1)

    def save_models(self, random_weights):
        if random_weights:
            texts = (marked(pair) for pair in self.short + self.long)
            tokenizer = BertTokenizer().train_new_from_iterator(texts, 16_000, show_progress=False)
            model = AutoModel.from_config(BertConfig(**SHAPES[self.name]))
        else:
            tokenizer, model = (auto.from_pretrained(ENCODERS[self.name]) for auto in (AutoTokenizer, AutoModel))
        tokenizer.save_pretrained(self.encoder)
        model.save_pretrained(self.encoder)
        export(*self.untrained("kepn"), self.checkpoint, {})

    def untrained(self, name):
        recipe = fsre.load_recipe(name, encoder=str(self.encoder))
        model, processor = build(recipe)
        model.config.update(recipe.final_config)
        return model, processor

    def support(self, count, examples=5):
        pairs = iter(self.short[::-1])
        return {f"relation {n}": [next(pairs).marked() for _ in range(examples)] for n in range(count)}

    def against_peers(self, pairs, everything=True):
        rates, texts, strings = {}, [marked(pair) for pair in pairs], [pair.marked() for pair in pairs]
        others = [torch.float32, *([torch.int8] if has_int8() and not GPU else [])] if everything else []
        for dtype in [None, *others]:
            extractor = fsre.load(self.checkpoint, dtype=dtype)
            label, relations = str(dtype or "defaults").removeprefix("torch."), extractor.prepare(self.support(5))
            rates[f"pipeline, {label}"] = len(pairs) / seconds(lambda e=extractor, r=relations: e(strings, support=r))
            if everything:
                rates[f"matrix-multiply limit, {label}"] = self.limit(extractor, pairs)
        for label, dtype in [("defaults", torch.float32), ("bfloat16", torch.bfloat16)][: 1 + everything]:
            peer = sentence_transformer(self.encoder, dtype)
            peer.encode(texts[:32])
            repeats = 1 if dtype == torch.float32 and not GPU else 2  # In fp32 a CPU compiles no kernels.
            rates[f"sentence-transformers, {label}"] = len(pairs) / seconds(lambda p=peer: p.encode(texts), repeats)
        return rates

    @staticmethod
    def limit(extractor, pairs):
        """The rate if nothing took time but the linear layers, of which a CPU skips part of the last."""
        config, inputs = extractor.model.config.encoder_config, extractor.processor.tokenize(pairs)[0]
        tokens, markers, width = inputs["attention_mask"].sum(), inputs["marker_positions"], config.hidden_size
        skipped = 0 if GPU else tokens - (markers[:, 1::2] - markers[:, 0::2]).sum()
        after_attention = width * width + 2 * width * config.intermediate_size
        weights = tokens * config.num_hidden_layers * (3 * width * width + after_attention) - skipped * after_attention
        return len(pairs) * multiply_rate(extractor.embedder.dtype, extractor.device) / (2 * int(weights))

    def interfaces(self):
        extractor, pairs = fsre.load(self.checkpoint), self.short[: self.size]
        strings, few, many = (
            [p.marked() for p in pairs],
            extractor.prepare(self.support(5)),
            extractor.prepare(self.support(500, 1)),
        )
        documents = [{"text": pair.text, "entities": [pair.head, pair.tail]} for pair in pairs[::2]]
        text, entities = "", []
        for pair in pairs[::8]:
            entities += [[len(text) + start, len(text) + end] for start, end in (pair.head, pair.tail)]
            text += pair.text + " "
        whole = {"text": text, "entities": entities}
        episodes = list(fsre.EpisodeSampler(self.relations, 5, 1, episodes=4))
        batch = fsre.EpisodeCollator(extractor.processor)(episodes)
        published = Published(extractor.model, self.encoder)

        @torch.no_grad()
        def forward():
            return extractor.model(**extractor.processor(strings[::2], support=self.support(5, 1)).to(extractor.device))

        jobs = {
            "pipeline, 5 relations": (len(pairs), lambda: extractor(strings, support=few)),
            "pipeline, 500 relations": (len(pairs), lambda: extractor(strings, support=many)),
            "pipeline, generator": (len(pairs), lambda: list(extractor(iter(strings), support=few))),
            "pipeline, one pair a call": (64, lambda: [extractor(string, support=few) for string in strings[:64]]),
            "model(...), fp32": (len(strings[::2]), forward),
            "extract, sentences": (2 * len(documents), lambda: list(extractor.extract(iter(documents), support=few))),
            "extract, one document": (
                sum(1 for _ in fsre.read_documents([whole])[0].nearby(200)),
                lambda: list(extractor.extract(iter([whole]), support=few)),
            ),
        }
        rates = {label: count / seconds(job) for label, (count, job) in jobs.items()}
        return rates | {"the published code's way": 20 / seconds(lambda: published.infer(batch), 1 + GPU)}

    def served(self):
        """The pipeline, the command line and the endpoint on the same pairs, with the support set given each time."""
        count = 10_000 if self.name == "MiniLM-L6" or GPU else 1024
        strings, support = [pair.marked() for pair in self.short[:count]], self.support(5)
        (self.folder / "support.json").write_text(json.dumps({"relations": support}))
        command = [sys.executable, "-m", "modeling_fsre", "predict", "support.json", "pairs.jsonl", "--model", "kepn"]
        times = []
        for lines in (strings[:1], strings):
            (self.folder / "pairs.jsonl").write_text("".join(json.dumps({"text": line}) + "\n" for line in lines))
            times.append(seconds(lambda: subprocess.run(command, cwd=self.folder, capture_output=True, check=True), 1))
        handler = runpy.run_path(self.checkpoint / "handler.py")["EndpointHandler"](str(self.checkpoint))

        class Requests(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.dumps(handler(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body.encode())

        def post(port):
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("POST", "/", json.dumps({"inputs": strings, "parameters": {"support": support}}))
            assert len(json.loads(connection.getresponse().read())) == count

        extractor = fsre.load(self.checkpoint)
        with HTTPServer(("127.0.0.1", 0), Requests) as server:
            threading.Thread(target=server.handle_request).start()
            endpoint = seconds(lambda: post(server.server_port), 1)
        return {
            "pairs": count,
            "pipeline": count / seconds(lambda: extractor(strings, support=support), 1),
            "command line, start-up aside": count / (times[1] - times[0]),
            "endpoint": count / endpoint,
            "command line, seconds to the first answer": times[0],
        }

    def training(self):
        """Seconds for a step of `kepn-paper`."""
        recipe = fsre.load_recipe("kepn-paper", encoder=str(self.encoder))
        trainer = fsre.Trainer(recipe, self.folder / "run")
        for step in range(3):
            trainer.step(trainer.steps[step])
        found = {"ours": seconds(lambda: [trainer.step(trainer.steps[step]) for step in range(3, 9)], 1) / 6}
        published = Published(trainer.model, self.encoder)
        found["the published code's way"] = seconds(lambda: published.step(trainer.steps[3]), 1 + 3 * GPU)
        if GPU:
            del published
            episodes = list(fsre.EpisodeSampler(trainer.data.relations, 10, 5, episodes=4))
            torch.cuda.reset_peak_memory_stats()
            trainer.step(trainer.steps.collator(episodes))
            found["GiB at 10-way 5-shot"] = torch.cuda.max_memory_allocated() / 2**30
        return found

    def evaluation(self):
        """Seconds to encode `val_wiki`, and to score the four settings after that."""
        split = fsre.EncodedSplit(fsre.load(self.checkpoint).embedder, self.relations)
        found = {"encoding": seconds(lambda: split.vectors, 1)}
        for method in ("kepn", "sact"):
            split.model = self.untrained(method)[0].to(split.vectors.device).eval()
            found[f"four settings, {method}"] = seconds(lambda: [split.accuracy(n, k) for n, k in SETTINGS], 1)
        return found

    def without_bf16(self):
        command = [sys.executable, __file__, "--encoders", self.name, "--peers-only", str(self.folder)]
        return json.loads(
            subprocess.run(command, env=os.environ | WITHOUT_BF16, capture_output=True, check=True).stdout
        )

    def parts(self):
        return {
            "short": lambda: self.against_peers(self.short[: self.size]),
            "long": lambda: self.against_peers(self.long[-self.size // 2 :]),
            "interfaces": self.interfaces,
            "served": self.served,
            "training": self.training,
            "evaluation": self.evaluation,
        } | ({} if GPU else {"without_bf16": self.without_bf16})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoders", nargs="+", choices=ENCODERS, default=list(ENCODERS))
    parser.add_argument("--parts", nargs="+", help="only these parts; no result file is written")
    parser.add_argument("--random-weights", action="store_true", help="needs no download of a model")
    parser.add_argument("--peers-only", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    quieten_libraries()
    if args.peers_only:
        bench = Bench(args.encoders[0], args.peers_only)
        print(json.dumps(bench.against_peers(bench.short[: bench.size // 2], everything=False)))
        return
    device = torch.device("cuda" if GPU else "cpu")
    results = environment(device, resolve_dtype("auto", device)) | {"random_weights": args.random_weights}
    for name in args.encoders:
        with tempfile.TemporaryDirectory() as folder:
            bench, results[name] = Bench(name, Path(folder)), {}
            bench.save_models(args.random_weights)
            for part, measure in bench.parts().items():
                if not args.parts or part in args.parts:
                    results[name][part] = {label: round(value, 3) for label, value in measure().items()}
                    print(
                        f"\n{name}: {part}",
                        *(f"{v:12.2f}  {k}" for k, v in results[name][part].items()),
                        sep="\n",
                        flush=True,
                    )
    if not args.parts:
        (Path(__file__).parents[1] / f"results/speed-{device.type}.json").write_text(
            json.dumps(results, indent=1) + "\n"
        )


if __name__ == "__main__":
    main()

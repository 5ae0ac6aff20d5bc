import errno
import json
import random
import re
import subprocess
import time

import pytest
import torch
from accelerate import Accelerator
from helpers import BIN, QUERY, ROOT, S, by_label, run, tiny_encoder, write_lines
from safetensors.torch import load_file
from transformers import AutoModel

import modeling_fsre
from modeling_fsre.hub.loading import load_adapter
from modeling_fsre.training.recipe import recipe_names

SHORT = [
    "--recipe",
    "kepn-small",
    "--max-steps",
    6,
    "--save-every",
    2,
    "--dropout",
    "--negatives",
    2,
    "--pull-back",
    0.2,
]


def same_weights(first, second):
    first, second = (load_file(folder / "model.safetensors") for folder in (first, second))
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def fail_at(monkeypatch, owner, name, call, failure):
    """Lets a method work until its `call`th call, which goes to `failure`."""
    original, calls = getattr(owner, name), []

    def patched(*args, **kwargs):
        calls.append(1)
        return (failure if len(calls) == call else original)(*args, **kwargs)

    monkeypatch.setattr(owner, name, patched)


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_run_learns_and_records_itself(checkpoint):
    record = json.loads((checkpoint / "run.json").read_text())
    assert record["finished"] and record["recipe"]["seed"] == 0 and len(record["data"]["sha256"]["train_wiki"]) == 64
    assert record["versions"]["torch"] == torch.__version__ and record["validation"]["150"][1]["accuracy"] > 70
    assert not (checkpoint / "checkpoints").exists()


@pytest.mark.parametrize("recipe", [name for name in recipe_names() if "-cp" not in name and name != "finetune"])
def test_every_recipe_trains(fsre, tiny, tmp_path, recipe):
    fsre("train", "--recipe", recipe, *tiny, "--max-steps", 2, "--output-dir", tmp_path)
    assert len(modeling_fsre.load(tmp_path)(QUERY, support=S)) == 4


@pytest.mark.parametrize("kind", ["roberta", "distilbert", "modernbert"])
def test_other_encoders_train(fsre, tiny, tmp_path, kind):
    encoder = tiny_encoder(tmp_path / "encoder", kind)
    fsre("train", *SHORT, *tiny, "--encoder", encoder, "--precision", "bfloat16", "--output-dir", tmp_path / "run")
    before, after = (
        AutoModel.from_pretrained(encoder).state_dict(),
        modeling_fsre.load(tmp_path / "run").model.encoder.state_dict(),
    )
    assert 0 < max((before[name] - after[name].cpu()).abs().max() for name in after) < 0.01


def test_held_out_relations_are_never_trained_on(encoder, data_dir, tmp_path):
    recipe = modeling_fsre.load_recipe("kepn-small", encoder=str(encoder), n_way=4, held_out=5, max_steps=30)
    trainer = modeling_fsre.Trainer(recipe, tmp_path, data_dir=data_dir)
    verbs = set(trainer.processor.tokenizer.convert_tokens_to_ids([r.name for r in trainer.data.held_out]))
    assert len(verbs) == 5 and not any(verbs & set(trainer.steps[n]["input_ids"].flatten().tolist()) for n in range(30))


def test_an_ablation_that_would_change_nothing_is_refused(fsre, tiny, tmp_path):
    arguments = ["train", *SHORT, *tiny, "--config", "relation_vectors=local", "--output-dir", tmp_path]
    assert "--no-marked-text" in fsre(*arguments, status=2).err
    fsre(*arguments, "--no-marked-text")


def test_nothing_is_overwritten_unasked(fsre, tiny, tmp_path):
    arguments = ["train", *SHORT, *tiny, "--output-dir", tmp_path]
    (tmp_path / "README.md").write_text("mine")
    assert "already holds README.md" in fsre(*arguments, status=2).err
    fsre(*arguments, "--overwrite", "--log-with", "tensorboard")
    assert "holds a finished run" in fsre(*arguments, status=2).err and list(tmp_path.glob("logs/events.*"))


@pytest.mark.parametrize("recipe", ["kepn", "sact", "kepn-small", "sact-small"])
def test_the_changelogs_options_restore_the_recipes_of_0_1_0(fsre, tmp_path, monkeypatch, recipe):
    """A run resumes only under the recipe that it began with."""
    released = json.loads((ROOT / "tests/fixtures/recipes-0.1.0.json").read_text())[recipe]
    pattern = rf"add\s+`(--.*?)` and:.*?\| `{recipe}` \| `(.*?)`"
    options = " ".join(re.search(pattern, (ROOT / "CHANGELOG.md").read_text(), re.DOTALL).groups())

    def refuse(_, found, *args, **kwargs):
        raise modeling_fsre.InputError(json.dumps(found.public()))

    monkeypatch.setattr(modeling_fsre.Trainer, "__init__", refuse)
    error = fsre("train", "--recipe", recipe, *options.split(), "--output-dir", tmp_path, status=2).err
    assert json.loads(error[error.index("{") :]) == released | {"marked_text": False}


@pytest.mark.parametrize("fault", ["full disk", "loss"])
def test_a_fault_keeps_the_last_checkpoint_and_the_run_resumes_exactly(
    fsre, tiny, data_dir, tmp_path, monkeypatch, fault
):
    arguments, folder = ["train", *SHORT, *tiny, "--output-dir"], tmp_path / "broken"
    fsre(*arguments, tmp_path / "whole")
    if fault == "loss":
        fail_at(monkeypatch, modeling_fsre.KEPNForFewShotRE, "method_loss", 3, lambda *_: torch.nan)
    else:
        fail_at(monkeypatch, Accelerator, "save_state", 2, full_disk)
    error = fsre(*arguments, folder, status=2).err
    assert ("not finite" if fault == "loss" else "is the disk full?") in error and "step-2" in error
    assert [path.name for path in (folder / "checkpoints").iterdir()] == ["step-2"]
    assert len(modeling_fsre.load(folder / "checkpoints/step-2")(QUERY, support=S)) == 4

    assert "to resume, set {'seed': 0}" in fsre(*arguments, folder, "--seed", 1, status=2).err
    for file in data_dir.iterdir():
        (tmp_path / file.name).write_text(file.read_text().replace("verba", "verbz"))
    assert "other data" in fsre(*arguments, folder, "--data-dir", tmp_path, status=2).err
    fsre(*arguments, folder)
    assert same_weights(folder, tmp_path / "whole")


def test_a_run_that_0_1_0_began_resumes(fsre, tiny, tmp_path, monkeypatch):
    fail_at(monkeypatch, Accelerator, "save_state", 2, full_disk)
    arguments = ["train", *SHORT, *tiny, "--output-dir", tmp_path]
    fsre(*arguments, "--no-marked-text", status=2)
    for path in tmp_path.rglob("run.json"):
        record = json.loads(path.read_text())
        del record["recipe"]["marked_text"]
        path.write_text(json.dumps(record))
    assert "to resume, set {'marked_text': False}" in fsre(*arguments, status=2).err
    fsre(*arguments, "--no-marked-text")
    assert not modeling_fsre.load(tmp_path).processor.marked_text


def test_an_adapter_gives_the_merged_model(fsre, tiny, tmp_path):
    fsre("train", *SHORT, *tiny, "--lora-rank", 2, "--learning-rate", 0.01, "--output-dir", tmp_path)
    (tmp_path / "run.json").replace(tmp_path / "adapter/run.json")
    merged = load_file(tmp_path / "model.safetensors")
    model, processor = load_adapter(tmp_path / "adapter")
    torch.testing.assert_close(model.state_dict(), merged, atol=1e-4, rtol=0)
    assert processor.marked_text


def test_fine_tuning_on_few_uneven_labels(fsre, checkpoint, tmp_path):
    rows = [{"text": text, "label": name} for name, texts in S.items() for text in texts]
    labels = write_lines(tmp_path / "labels.jsonl", rows)
    options = ["--model", checkpoint, "--max-steps", 30, "--learning-rate", 0.003]
    fsre("train", "--train-file", labels, *options, "--output-dir", tmp_path / "tuned")
    support = {name: texts[:1] for name, texts in S.items()}
    before, after = (
        by_label(modeling_fsre.load(f)(S["acquired"][1], support=support, allow_none=False))
        for f in (checkpoint, tmp_path / "tuned")
    )
    assert after["acquired"] > max(0.5, before["acquired"])
    assert not any(b"Velotinib" in path.read_bytes() for path in (tmp_path / "tuned").rglob("*.*"))


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("recipe", ["kepn-cp", "sact-cp"])
def test_cp_checkpoints_load_weights_only(fsre, tiny, encoder, tmp_path, recipe):
    weights = {name: tensor + 1 for name, tensor in AutoModel.from_pretrained(encoder).state_dict().items()}
    arguments = [
        "train",
        "--recipe",
        recipe,
        *tiny,
        "--max-steps",
        1,
        "--cp-checkpoint",
        tmp_path / "CP",
        "--output-dir",
        tmp_path / "run",
    ]
    assert "does not exist" in fsre(*arguments, status=2).err
    torch.save({"bert-base": Payload(tmp_path / "ran")}, tmp_path / "CP")
    assert "plain weights" in fsre(*arguments, status=2).err and not (tmp_path / "ran").exists()
    torch.save({"bert-base": weights | {"embeddings.position_ids": torch.arange(9)}}, tmp_path / "CP")
    fsre(*arguments)
    markers = load_file(tmp_path / "run/model.safetensors")["markers.weight"]
    torch.testing.assert_close(markers, weights["embeddings.word_embeddings.weight"][4:8])  # [unused0] to [unused3]


@pytest.mark.slow
def test_sigkill_at_random_moments_changes_nothing(tiny, tmp_path):
    command = [BIN / "fsre", "train", *SHORT, *tiny, "--max-steps", 40, "--save-every", 1, "--output-dir"]
    run(*command, tmp_path / "whole")
    rng, saves = random.Random(0), tmp_path / "killed/checkpoints"
    for attempt in range(4):
        before = set(saves.glob("step-*"))
        with subprocess.Popen(list(map(str, [*command, tmp_path / "killed"])), stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not set(saves.glob("step-*")) - before:
                time.sleep(0.002)
            time.sleep(rng.random() / 10)
            while attempt % 2 and process.poll() is None and not (saves / "partial/model.safetensors").exists():
                pass  # Every other kill comes in the middle of a save.
            process.kill()
        assert process.returncode == -9
    run(*command, tmp_path / "killed")
    assert same_weights(tmp_path / "killed", tmp_path / "whole")


@pytest.mark.slow
def test_two_processes_train_one_model_and_resume(fsre, tiny, tmp_path):
    launch = [BIN / "accelerate", "launch", "--config_file", ROOT / "configuration/accelerate/multi-gpu.yaml"]
    options, env = (
        [*SHORT, *tiny, "--recipe", "sact-small", "--output-dir"],
        {"ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1"},
    )
    run(*launch, ROOT / "examples/train.py", *options, tmp_path / "two", env=env)
    assert json.loads((tmp_path / "two/run.json").read_text())["processes"] == 2
    fsre("train", *options, tmp_path / "one")
    assert not same_weights(tmp_path / "one", tmp_path / "two")

    crash = tmp_path / "crash.py"
    crash.write_text(
        "import os, sys\nfrom modeling_fsre import Trainer\nfrom modeling_fsre.cli.main import main\n"
        "step = Trainer.step\n"
        "Trainer.step = lambda self, batch: os._exit(1) if self.record['step'] == 4 else step(self, batch)\n"
        "main(['train', *sys.argv[1:]])"
    )
    assert run(*launch, crash, *options, tmp_path / "resumed", env=env, check=False).returncode
    assert (tmp_path / "resumed/checkpoints/step-4").is_dir()
    run(*launch, ROOT / "examples/train.py", *options, tmp_path / "resumed", env=env)
    assert same_weights(tmp_path / "resumed", tmp_path / "two")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("recipe", ["kepn-small", "sact-small"])
def test_a_gpu_trains_in_bf16_and_scores_like_the_cpu(fsre, tiny, tmp_path, recipe):
    fsre("train", *SHORT, *tiny, "--recipe", recipe, "--precision", "auto", "--output-dir", tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["precision"], record["hardware"]) == ("bfloat16", torch.cuda.get_device_name())
    expected = by_label(modeling_fsre.load(tmp_path, device="cpu", dtype="float32")(QUERY, support=S))
    for dtype, tolerance in (("float32", 1e-4), (None, 0.02)):
        extractor = modeling_fsre.load(tmp_path, dtype=dtype)
        assert extractor.device.type == "cuda"
        assert by_label(extractor(QUERY, support=S)) == pytest.approx(expected, abs=tolerance)

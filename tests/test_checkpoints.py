import json
import shutil

import pytest
import torch
from helpers import QUERY, ROOT, S, by_label, without_package
from safetensors.torch import load_file, save_file
from transformers import AutoModel

import modeling_fsre

FIXTURES = sorted(path.parent for path in (ROOT / "tests/fixtures").glob("format-*/*/expected.json"))


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


def test_each_method_has_a_fixture():
    assert {path.name for path in FIXTURES} == {"kepn", "sact", "proto"}


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_checkpoints_of_every_release_give_their_scores(path):
    found = by_label(modeling_fsre.load(path, dtype="float32")(QUERY, support=S))
    assert found == pytest.approx(json.loads((path / "expected.json").read_text()), abs=1e-4)


def test_everything_loads_offline_without_the_package(checkpoint, tmp_path):
    code = f"""
import json
from transformers import AutoModel, AutoProcessor, pipeline
path, support, query = {str(checkpoint)!r}, {S!r}, {QUERY!r}
model, processor = (auto.from_pretrained(path, trust_remote_code=True) for auto in (AutoModel, AutoProcessor))
closed = model(**processor([query], support=support, return_tensors="pt")).logits.softmax(-1)[0].tolist()
extractor = pipeline(model=path, trust_remote_code=True, dtype="float32")
extractor.save_pretrained("again")
again = pipeline(model="again", trust_remote_code=True, dtype="float32")
print(json.dumps([type(model).__name__, extractor.task, closed, again(query, support=again.prepare(support))]))
"""
    name, task, closed, ranking = json.loads(without_package(code, tmp_path, {"HF_HUB_OFFLINE": "1"}))
    installed = modeling_fsre.load(checkpoint, dtype="float32")
    assert (name, task) == ("KEPNForFewShotRE", "few-shot-relation-extraction")
    assert by_label(ranking) == pytest.approx(by_label(installed(QUERY, support=S)), abs=1e-4)
    assert dict(zip(S, closed, strict=True)) == pytest.approx(
        by_label(installed(QUERY, support=S, allow_none=False)), abs=1e-4
    )


def test_an_extra_position_ids_tensor_loads(checkpoint, folder):
    weights = load_file(checkpoint / "model.safetensors") | {"encoder.embeddings.position_ids": torch.arange(9)[None]}
    save_file(weights, folder / "model.safetensors")
    assert modeling_fsre.load(folder)(QUERY, support=S) == modeling_fsre.load(checkpoint)(QUERY, support=S)


@pytest.mark.parametrize("name", ["markers.weight", "encoder.encoder.layer.1.output.dense.bias"])
def test_a_missing_tensor_is_named(checkpoint, folder, name):
    weights = load_file(checkpoint / "model.safetensors")
    del weights[name]
    save_file(weights, folder / "model.safetensors")
    for load in (modeling_fsre.load, AutoModel.from_pretrained):
        with pytest.raises(ValueError, match=name):
            load(folder)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json", "processor_config.json"])
def test_a_cut_or_missing_file_is_named(folder, name):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ValueError, match=name):
        modeling_fsre.load(folder)
    (folder / name).unlink()
    with pytest.raises((ValueError, OSError), match=name):
        modeling_fsre.load(folder)


def test_a_later_format_is_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    assert config["format_version"] == 2
    (folder / "config.json").write_text(json.dumps(config | {"format_version": 3}))
    with pytest.raises(ValueError, match="format 3; upgrade"):
        modeling_fsre.load(folder)


def test_load_runs_no_code_and_opens_no_pickle(folder, tmp_path):
    for path in folder.glob("*.py"):
        path.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert len(modeling_fsre.load(folder)(QUERY, support=S)) == 4 and not (tmp_path / "ran").exists()
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(OSError, match="model.safetensors"):
        modeling_fsre.load(folder)

import csv
import io
import json
import subprocess
import sys
import time

import pytest
from helpers import BIN, DOCUMENT, QUERY, ROOT, S, run, write_lines

import modeling_fsre

TWO_CPUS = {"ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1"}


def numbered(count):
    return ({"id": n, "text": f"<e1>N{n}</e1> bought <e2>T{n % 97}</e2>" + " and" * (n % 7)} for n in range(count))


def test_predict_agrees_with_the_pipeline_and_its_output_is_a_support_set(fsre, checkpoint, support_file, tmp_path):
    pairs = write_lines(tmp_path / "pairs.jsonl", [QUERY | {"id": "q"}, S["acquired"][0]])
    first, second = fsre("predict", support_file, pairs, "--model", checkpoint, "--no-none", "--top-k", 2).lines()
    expected = modeling_fsre.load(checkpoint)(QUERY, support=S, allow_none=False)[0]
    assert (first["id"], first["label"], first["score"]) == (
        "q",
        expected["label"],
        pytest.approx(expected["score"], abs=0.02),
    )
    assert first["tail"] == {"text": "KRX2", "start": 17, "end": 21} and len(second["top"]) == 2
    assert [pair.label for pair in modeling_fsre.read_pairs([first, second])] == [first["label"], second["label"]]


def test_extract(fsre, checkpoint, support_file, tmp_path):
    documents = write_lines(tmp_path / "documents.jsonl", [DOCUMENT | {"id": 7}, {"text": "Nothing.", "entities": []}])
    arguments = ["extract", support_file, documents, "--model", checkpoint, "--no-none", "--max-distance", 8]
    done = fsre(*arguments, "--explain")
    first, second = done.lines()
    assert (first["id"], len(first["relations"]), first["left_out"]["too_far"], second["relations"]) == (7, 4, 2, [])
    assert "nearest" in first["relations"][0] and "left out 2 pair(s) beyond --max-distance" in done.err
    rows = list(csv.DictReader(io.StringIO(fsre(*arguments, "--output-format", "csv").out)))
    assert [(row["id"], row["head"], row["tail_start"]) for row in rows[:2]] == [
        ("7", "Brantic", "15"),
        ("7", "Ombrex", "0"),
    ]


def test_a_bad_record_is_reported_and_the_run_goes_on(fsre, checkpoint, support_file, tmp_path):
    pairs = write_lines(tmp_path / "pairs.jsonl", [QUERY, QUERY | {"head": [0, 99]}, QUERY])
    done = fsre("predict", support_file, pairs, "--model", checkpoint, status=1)
    assert len(done.lines()) == 2 and "pairs.jsonl, line 2: the head [0, 99]" in done.err and "1 error(s)" in done.err


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t=", " =", "'="])
def test_csv_cells_are_no_formulas_and_read_back(fsre, tmp_path, start):
    pair = {"id": "=1", "text": f"{start}SUM(A1) and B", "head": [0, len(start) + 3], "tail": "B", "label": "=cmd"}
    source = write_lines(tmp_path / "pairs.jsonl", [pair])
    fsre("convert", source, "--output", tmp_path / "pairs.csv")
    with (tmp_path / "pairs.csv").open(newline="") as file:
        assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for row in csv.reader(file) for cell in row)
    assert fsre("convert", tmp_path / "pairs.csv").out == fsre("convert", source).out


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_an_interrupted_run_resumes(fsre, checkpoint, support_file, tmp_path, monkeypatch, name):
    monkeypatch.setattr("modeling_fsre.data.corpus._CHUNK_PAIRS", 4)
    pairs, output = write_lines(tmp_path / "pairs.jsonl", numbered(14)), tmp_path / name
    arguments = ["predict", support_file, pairs, "--model", checkpoint, "--output"]
    fsre(*arguments, tmp_path / f"whole-{name}")
    label = modeling_fsre.FewShotREPipeline._label

    def interrupted(self, pairs, *rest):
        if pairs[0].id == 8:
            raise KeyboardInterrupt
        return label(self, pairs, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(modeling_fsre.FewShotREPipeline, "_label", interrupted)
        fsre(*arguments, output, status=130)
    with output.open("a") as file:
        file.write('{"id": 8, "te')
    assert "other input or settings" in fsre(*arguments, output, "--explain", status=2).err
    assert "resuming after 8 records" in fsre(*arguments, output).err
    assert output.read_bytes() == (tmp_path / f"whole-{name}").read_bytes() and not list(tmp_path.glob("*.progress"))
    assert "pass --overwrite" in fsre(*arguments, output, status=2).err
    assert "is an input" in fsre(*arguments, pairs, "--overwrite", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict {support}", "required: PAIRS"),
        ("predict {support} nowhere.csv", "nowhere.csv does not exist"),
        ("predict {support} {support} --model {encoder}", "is a plain bert model"),
        ("predict {support} {support} --model ./nowhere", "is not a folder"),
        ("predict {support} {support} --model {model} --threshold 7", "from 0 to 1"),
        ("predict {support} {support} --model {model} --device gpu", "the device gpu cannot be used"),
        ("extract {support} {support} --format text", "add --ner"),
        ("extract {support} {support} --model {model} --ner {encoder}", "not a token-classification model"),
        ("evaluate --support {support}", "go together"),
        ("evaluate --split test_wiki", "unknown split"),
        ("evaluate --data-dir {encoder}", "val_wiki.json does not exist"),
        ("submit {support}", "wrong shape"),
        ("train --recipe best --output-dir {out}", "one of the recipes"),
        ("train --max-steps 0 --output-dir {out}", "at least 1"),
        ("train --config margin --output-dir {out}", "FIELD=VALUE"),
        ("train --config margn=1 --encoder {encoder} --data-dir {data} --output-dir {out}", "no field 'margn'"),
        ("train --config margin=wide --encoder {encoder} --data-dir {data} --output-dir {out}", "margin must be"),
        ("train --encoder {encoder} --data-dir {data} --output-dir {out}", "14 relations are available"),
        ("study nothing", "is not a study"),
    ],
)
def test_a_mistake_gives_one_line(fsre, support_file, encoder, checkpoint, data_dir, tmp_path, arguments, message):
    places = {
        "support": support_file,
        "encoder": encoder,
        "model": checkpoint,
        "data": data_dir,
        "out": tmp_path / "out",
    }
    done = fsre(*(part.format(**places) for part in arguments.split()), status=2)
    (line,) = [line for line in done.err.splitlines() if ": read " not in line]
    assert message in line and not done.out and not (tmp_path / "out").exists()


def test_convert_and_help_load_no_torch(support_file):
    code = (
        "import sys, contextlib; from modeling_fsre.cli.main import main\n"
        f"main(['convert', {str(support_file)!r}])\n"
        "with contextlib.suppress(SystemExit): main(['train', '--help'])\n"
        "assert not {'torch', 'transformers', 'datasets', 'numpy'} & sys.modules.keys()"
    )
    assert json.loads(run(sys.executable, "-c", code).stdout.splitlines()[0])["label"] == "inhibits"


@pytest.mark.slow
def test_a_killed_run_resumes_and_memory_stays_flat(checkpoint, support_file, tmp_path):
    command, peaks = [BIN / "fsre", "predict", support_file, "--model", checkpoint, "--output"], []
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"  # noqa: E501
    for count in (10_000, 100_000):
        pairs = write_lines(tmp_path / f"{count}.jsonl", numbered(count))
        done = run(sys.executable, "-c", measure, *command, tmp_path / f"{count}.out", pairs)
        peaks.append(int(done.stdout))
    assert peaks[1] < 1.1 * peaks[0] and "records/s" in done.stderr

    killed, again = tmp_path / "killed.out", [*command, tmp_path / "killed.out", tmp_path / "10000.jsonl"]
    with subprocess.Popen(again, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (killed.exists() and killed.stat().st_size > 400_000):
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -9 and "resuming" in run(*again).stderr
    assert killed.read_bytes() == (tmp_path / "10000.out").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["predict", "extract"])
def test_two_processes_write_what_one_does(checkpoint, support_file, tmp_path, command):
    records = numbered(2500) if command == "predict" else (DOCUMENT | {"id": n} for n in range(300))
    arguments = [command, support_file, write_lines(tmp_path / "in.jsonl", records), "--model", checkpoint, "--no-none"]
    launch = [BIN / "accelerate", "launch", "--config_file", ROOT / "configuration/accelerate/multi-gpu.yaml"]
    two = run(*launch, "-m", "modeling_fsre", *arguments, env=TWO_CPUS)
    assert two.stdout == run(BIN / "fsre", *arguments, env={"OMP_NUM_THREADS": "1"}).stdout
    assert len(two.stdout.splitlines()) == (2500 if command == "predict" else 300)

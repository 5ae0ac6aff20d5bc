"""The package as users install it, away from the checkout."""

import sys
import sysconfig
import venv
import zipfile

import pytest
from helpers import ROOT, run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_and_loads(tiny, tmp_path, source):
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    target = f"git+file://{ROOT}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (target,) = tmp_path.glob("*.whl")
        names = set(zipfile.ZipFile(target).namelist())
        assert {"modeling_fsre/starter/adapter_model.safetensors", "modeling_fsre/recipes/studies/papers.yaml"} <= names
        assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"modeling_fsre"}
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", target)
    # The dependencies are borrowed. A path in a .pth file does not bring the editable install along.
    (packages,) = (tmp_path / "env/lib").glob("python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    run(
        tmp_path / "env/bin/fsre",
        "train",
        "--recipe",
        "sact-small",
        *tiny,
        "--max-steps",
        3,
        "--output-dir",
        "run",
        cwd=tmp_path,
    )
    code = "import modeling_fsre as m; print(m.__file__, len(m.load('run')('<e1>A</e1> bought <e2>B</e2>.')))"
    assert run(python, "-c", code, cwd=tmp_path).stdout.split() == [str(packages / "modeling_fsre/__init__.py"), "4"]

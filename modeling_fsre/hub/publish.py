"""Publishes a model, or the demo page as a Space, in one commit."""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, SpaceCard, SpaceCardData, get_token

from ..models.records import InputError
from ..models.support import Support
from .card import model_card
from .export import REQUIREMENTS, export
from .loading import STARTER, STARTER_FOLDER, Checkpoint, load_checkpoint
from .record import read_record

_APP = """from modeling_fsre import EntityFinder, load
from modeling_fsre.hub.demo import launch

launch(load({model!r}), EntityFinder({ner!r}), host="0.0.0.0", port=7860)
"""


def check_access(repo_id: str, public: bool, space: bool = False) -> str:
    """Make the repository if it is new, and check that the token may write to it. Returns its full id."""
    if not get_token():
        raise InputError("publishing needs a Hub token with write access; run `hf auth login` or set HF_TOKEN")
    kind: dict[str, Any] = {"repo_type": "space", "space_sdk": "gradio"} if space else {}
    try:
        full_id = HfApi().create_repo(repo_id, private=not public, exist_ok=True, **kind).repo_id
        # create_repo accepts a read-only token if the repository exists.
        HfApi().auth_check(full_id, repo_type=kind.get("repo_type"), write=True)
    except Exception as error:  # The Hub's refusals and the HTTP client's faults share no base class.
        raise InputError(f"cannot write to {repo_id}; check the token and the name ({error})") from error
    return full_id


def push(
    checkpoint: Checkpoint, repo_id: str, public: bool = False, support: Support | None = None, message: str = ""
) -> str:
    """Publish a folder or the starter, and return the commit's address.

    The model is saved afresh for the upload, so nothing else that lies in its folder can leave the machine.
    """
    with tempfile.TemporaryDirectory() as folder:
        _stage(checkpoint, Path(folder), support)
        repo_id = check_access(repo_id, public)
        card = Path(folder) / "README.md"
        card.write_text(
            card.read_text("utf-8").replace('\ncheckpoint = "."\n', f'\ncheckpoint = "{repo_id}"\n'), "utf-8"
        )
        return _upload(folder, repo_id, "model", message or "Publish the model")


def push_space(
    checkpoint: Checkpoint, repo_id: str, ner: str, public: bool = False, support: Support | None = None
) -> str:
    """Publish the demo page with the model and this package, which the Space could not install from PyPI."""
    with tempfile.TemporaryDirectory() as name:
        folder, bundled = Path(name), checkpoint == STARTER and support is None
        package = STARTER_FOLDER.parent
        shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__"))
        if not bundled:
            _stage(checkpoint, folder / "model", support)
        (folder / "app.py").write_text(_APP.format(model=STARTER if bundled else "model", ner=ner), encoding="utf-8")
        (folder / "requirements.txt").write_text(REQUIREMENTS + "peft\npyyaml\n")
        card = SpaceCardData(
            title="fsre", sdk="gradio", sdk_version=version("gradio"), python_version="3.11", app_file="app.py"
        )
        SpaceCard(f"---\n{card.to_yaml()}\n---\n\nFew-shot relation extraction with fsre.\n").save(folder / "README.md")
        return _upload(name, check_access(repo_id, public, space=True), "space", "Publish the demo")


def _stage(checkpoint: Checkpoint, folder: Path, support: Support | None) -> None:
    source = STARTER_FOLDER if checkpoint == STARTER else Path(checkpoint)
    if not source.is_dir():
        raise InputError(f"{checkpoint} is not a folder")
    record, card = read_record(source), source / "README.md"
    export(*load_checkpoint(checkpoint), folder, record, support)
    if card.is_file() and ("widget" not in record or card.read_text("utf-8") != str(model_card(record))):
        shutil.copyfile(card, folder / "README.md")  # The user's own card.


def _upload(folder: str, repo_id: str, repo_type: str, message: str) -> str:
    try:
        return (
            HfApi()
            .upload_folder(repo_id=repo_id, folder_path=folder, repo_type=repo_type, commit_message=message)
            .commit_url
        )
    except Exception as error:  # As above.
        raise InputError(f"the upload to {repo_id} failed ({error})") from error

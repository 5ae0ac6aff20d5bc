"""FewRel 1.0 and 2.0 as a `datasets` builder (Han et al., 2018; Gao et al., 2019; CC BY-SA 4.0)."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets

from ..models.records import InputError, Pair
from ..models.support import Relation
from .files import read_pairs

SPLITS = ("train_wiki", "val_wiki", "val_nyt", "val_semeval", "val_pubmed", "pubmed_unsupervised")
NAMES = "pid2name"
OFFICIAL_URL = "https://raw.githubusercontent.com/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data"
_SYMMETRIC = {"P460", "P3373"}  # The training relations "said to be the same as" and "sibling".
Folder = str | os.PathLike[str] | None


def fewrel_file(name: str, data_dir: Folder = None) -> Path:
    """The file in `data_dir` or FEWREL_DIR; without either, the official one, downloaded once."""
    if folder := data_dir or os.environ.get("FEWREL_DIR"):
        path = Path(folder).resolve() / f"{name}.json"
        if not path.is_file():
            raise InputError(f"{path} does not exist; --data-dir or FEWREL_DIR must name a folder of FewRel's files")
        return path
    url = f"{os.environ.get('FEWREL_URL', OFFICIAL_URL)}/{name}.json"
    try:
        # The address names a commit, so the cached file is current and needs no request.
        config = datasets.DownloadConfig(use_etag=False, token=False)
        return Path(datasets.DownloadManager(download_config=config).download(url))
    except Exception as error:  # Each HTTP client behind `datasets` has its own exception types.
        raise InputError(
            f"could not download {url} ({type(error).__name__}). Get the data folder of github.com/thunlp/FewRel, "
            "and name it with --data-dir or FEWREL_DIR"
        ) from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def relation_names(data_dir: Folder = None) -> dict[str, list[str]]:
    """Each Wikidata property's name and description."""
    return json.loads(fewrel_file(NAMES, data_dir).read_text(encoding="utf-8-sig"))


@dataclass
class FewRelConfig(datasets.BuilderConfig):
    content: str = ""  # Part of the cache key, which otherwise misses a changed file.


class FewRel(datasets.GeneratorBasedBuilder):
    """`FewRel("val_wiki")` builds one split. Its rows are labelled pairs, with the relation's name and description."""

    VERSION = datasets.Version("1.0.0")
    BUILDER_CONFIG_CLASS = FewRelConfig

    def __init__(self, split: str, data_dir: Folder = None, **kwargs: Any) -> None:
        if split not in SPLITS:
            raise InputError(f"unknown split {split!r}; the splits are {', '.join(SPLITS)}")
        self.file, self.names = fewrel_file(split, data_dir), relation_names(data_dir)
        content = sha256(self.file) + sha256(fewrel_file(NAMES, data_dir))
        super().__init__(dataset_name="fsre_fewrel", config_name=split, content=content, **kwargs)

    def _info(self) -> datasets.DatasetInfo:
        string, span = datasets.Value("string"), datasets.List(datasets.Value("int32"))
        columns = {"text": string, "head": span, "tail": span, "label": string, "name": string, "description": string}
        return datasets.DatasetInfo(features=datasets.Features(columns), license="CC BY-SA 4.0")

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(self.config.name)]

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, pair in enumerate(read_pairs(self.file, "fewrel")):
            name, description = self.names.get(pair.label or "", (pair.label, None))
            yield number, {"label": None, **pair.to_dict(), "name": name, "description": description}


def load_fewrel(split: str, data_dir: Folder = None) -> datasets.Dataset:
    builder = FewRel(split, data_dir)
    try:
        builder.download_and_prepare()
    except datasets.exceptions.DatasetGenerationError as error:
        raise InputError(str(error.__cause__)) from error
    return builder.as_dataset(split)


def fewrel_relations(split: str, data_dir: Folder = None) -> dict[str, Relation]:
    """The split's relations by their FewRel ids, each with all its items as examples."""
    groups: dict[tuple[str, str, str | None], list[Pair]] = {}
    for row in load_fewrel(split, data_dir).to_list():
        if row["label"] is None:
            raise InputError(f"{split} has no labels")
        pair = Pair(row["text"], tuple(row["head"]), tuple(row["tail"]))
        groups.setdefault((row["label"], row["name"], row["description"]), []).append(pair)
    return {
        label: Relation(name, tuple(pairs), description, symmetric=label in _SYMMETRIC)
        for (label, name, description), pairs in groups.items()
    }

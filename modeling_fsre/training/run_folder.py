"""A run's output folder. Whatever is written appears whole or not at all, so a crash at any moment loses nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from ..data.output import write_json
from ..hub.record import RECORD, read_record
from ..models.records import InputError

_WEIGHTS = "model.safetensors"
_DECIDES_THE_RESULT = ("recipe", "data", "processes")


class TrainingError(RuntimeError):
    """A run had to stop. Its last good checkpoint is kept."""


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.checkpoints = self.path / "checkpoints"
        self.staging = self.checkpoints / "partial"

    def check(self, record: dict[str, Any]) -> None:
        """Refuse a folder that holds anything but an unfinished run of the same recipe on the same data."""
        earlier, advice = read_record(self.path), "choose another --output-dir, or pass --overwrite"
        if not earlier:
            if taken := [
                name
                for name in (_WEIGHTS, "config.json", "README.md", "requirements.txt", "checkpoints")
                if (self.path / name).exists()
            ]:
                raise InputError(f"{self.path} already holds {taken[0]}; {advice}")
        elif earlier["finished"]:
            raise InputError(f"{self.path} holds a finished run; {advice}")
        elif self.latest():
            for key in _DECIDES_THE_RESULT:
                if earlier[key] != record[key]:
                    if key == "recipe":
                        began = {name: value for name, value in earlier[key].items() if record[key].get(name) != value}
                        advice = f"to resume, set {began}; else {advice}"
                    raise InputError(f"cannot resume {self.path}: it began with other {key}; {advice}")

    def start(self, record: dict[str, Any], overwrite: bool) -> None:
        if overwrite:
            shutil.rmtree(self.checkpoints, ignore_errors=True)
            (self.path / _WEIGHTS).unlink(missing_ok=True)
        self.path.mkdir(parents=True, exist_ok=True)
        write_json(self.path / RECORD, record)
        self.checkpoints.mkdir(exist_ok=True)

    def latest(self) -> Path | None:
        return max(self.checkpoints.glob("step-*"), key=lambda path: int(path.name[5:]), default=None)

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """An empty folder to write into. If writing fails, as on a full disk, it is removed and the run stops."""
        shutil.rmtree(self.staging, ignore_errors=True)
        try:
            self.staging.mkdir()
            yield self.staging
            for path in self.staging.rglob("*"):
                if path.is_file():
                    with path.open("rb+") as file:
                        os.fsync(file.fileno())
        except (OSError, SafetensorError, RuntimeError) as error:
            shutil.rmtree(self.staging, ignore_errors=True)
            raise self.stopped(f"could not save to {self.path}; is the disk full? ({error})") from error

    def keep_checkpoint(self, step: int) -> Path:
        kept = self.staging.rename(self.checkpoints / f"step-{step}")
        for older in set(self.checkpoints.glob("step-*")) - {kept}:
            shutil.rmtree(older)
        return kept

    def keep_final(self) -> None:
        """Move the staged model up. Its record goes last, since that marks the run as finished."""
        for path in sorted(self.staging.iterdir(), key=lambda path: path.name == RECORD):
            if path.is_dir():
                shutil.rmtree(self.path / path.name, ignore_errors=True)
            path.replace(self.path / path.name)
        shutil.rmtree(self.checkpoints)

    def stopped(self, reason: str) -> TrainingError:
        latest = self.latest()
        return TrainingError(
            f"{reason}. " + (f"The last good checkpoint is {latest}" if latest else "No checkpoint was saved yet")
        )

"""One Accelerate loop for a CPU, a GPU or many machines."""

import copy
import logging
import os
import time
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader
from tqdm.auto import tqdm
from transformers import get_linear_schedule_with_warmup

from ..data.episodes import EpisodeCollator
from ..data.fewrel import Folder
from ..data.launch import use_idle_cores
from ..evaluation.episodic import EncodedSplit
from ..hub.export import export
from ..hub.loading import save_adapter
from ..hub.publish import check_access, push
from ..hub.record import environment, read_record
from ..models.embedder import Embedder
from ..models.matmul import resolve_dtype
from ..models.records import InputError
from ..models.support import Support
from .build import add_adapter, build
from .recipe import Recipe
from .run_folder import RunFolder
from .steps import Steps, training_data

logger = logging.getLogger(__name__)
_LOG_EVERY = 10  # Reading the loss makes a GPU wait, so it is read only this often.
_VALIDATION_EPISODES = 2000


class Trainer:
    """Trains a recipe into `output_dir`, resuming an unfinished run there.

    Args:
        data_dir: a folder of FewRel's files.
        examples: the content of `recipe.train_file`, if it has been read already.
        overwrite: replace what the folder holds.
        log_with: Accelerate's trackers, such as "tensorboard".
        default_support: the support set that is saved with the model, for the Hub's widget.
        push_to_hub: a repository to which each checkpoint is published; private unless `public`.
    """

    def __init__(
        self,
        recipe: Recipe,
        output_dir: str | os.PathLike[str],
        *,
        data_dir: Folder = None,
        examples: Support | None = None,
        overwrite: bool = False,
        log_with: list[str] | None = None,
        default_support: Support | None = None,
        push_to_hub: str | None = None,
        public: bool = False,
    ) -> None:
        self.recipe, self.folder = recipe, RunFolder(output_dir)
        self.default_support, self.repo_id, self.public = default_support, push_to_hub, public
        if recipe.model and Path(recipe.model).resolve().is_relative_to(self.folder.path.resolve()):
            raise InputError("the output folder must not hold the model that training starts from")
        if push_to_hub:
            check_access(push_to_hub, public)
        # The recipe and the hardware decide the precision, so that one launch config serves every machine.
        self.accelerator = Accelerator(
            mixed_precision="no", log_with=log_with, project_dir=output_dir, step_scheduler_with_optimizer=False
        )
        use_idle_cores(self.accelerator)
        self.dtype = resolve_dtype(recipe.precision, self.accelerator.device)
        with self.accelerator.local_main_process_first():
            self.data = training_data(recipe, data_dir, examples)
        self.record: dict[str, Any] = {
            "recipe": recipe.public(),
            "data": self.data.record,
            "processes": self.accelerator.num_processes,
            **environment(self.accelerator.device, self.dtype),
            "finished": False,
            "step": 0,
            "seconds": 0.0,
            "validation": {},
        }
        if not overwrite:
            self.folder.check(self.record)

        self.model, self.processor = build(recipe)
        self.adapter = add_adapter(self.model, recipe.lora_rank) if recipe.lora_rank else None
        collator = EpisodeCollator(self.processor, with_text=self.model.config.relation_vectors != "none")
        self.steps = Steps(recipe, self.data, collator, self.accelerator.process_index)
        trained = {name: p for name, p in self.model.encoder.named_parameters() if p.requires_grad and recipe.pull_back}
        self.initial = {name: parameter.detach().clone() for name, parameter in trained.items()}
        self._prepare()
        self.accelerator.wait_for_everyone()
        if self.accelerator.is_main_process:
            self.folder.start(self.record, overwrite)
        self.accelerator.wait_for_everyone()

    def _prepare(self) -> None:
        recipe = self.recipe
        self.parameters = [p for p in self.model.to(self.accelerator.device).train().parameters() if p.requires_grad]
        matrices, others = ([p for p in self.parameters if (p.ndim > 1) == wanted] for wanted in (True, False))
        groups = [{"params": matrices, "weight_decay": recipe.weight_decay}, {"params": others, "weight_decay": 0.0}]
        optimizer = torch.optim.AdamW([group for group in groups if group["params"]], recipe.learning_rate, fused=True)
        warmup = round(recipe.warmup * recipe.max_steps if recipe.warmup < 1 else recipe.warmup)
        scheduler = get_linear_schedule_with_warmup(optimizer, warmup, recipe.max_steps)
        self.wrapped, self.optimizer, self.scheduler = self.accelerator.prepare(self.model, optimizer, scheduler)

    def step(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        """One optimiser step. Returns the loss and the gradient's norm, still on the device."""
        device = self.accelerator.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            loss = self.wrapped(**{name: value.to(device, non_blocking=True) for name, value in batch.items()}).loss
        self.accelerator.backward(loss)
        norm = self.accelerator.clip_grad_norm_(self.parameters, self.recipe.max_grad_norm)
        self.optimizer.step()
        self.scheduler.step()
        self.optimizer.zero_grad()
        return torch.stack([loss.detach(), norm])

    def train(self) -> Path:
        accelerator, recipe = self.accelerator, self.recipe
        if checkpoint := self.folder.latest():
            accelerator.load_state(str(checkpoint / "state"))
            self.record |= {key: read_record(checkpoint)[key] for key in ("step", "seconds", "validation")}
        first, on_gpu = self.record["step"], accelerator.device.type == "cuda"
        loader = DataLoader(
            self.steps, None, sampler=range(first, recipe.max_steps), num_workers=4 * on_gpu, pin_memory=on_gpu
        )
        accelerator.init_trackers("logs", {name: str(value) for name, value in recipe.public().items()})
        started, recent = time.monotonic() - self.record["seconds"], []

        with tqdm(total=recipe.max_steps, initial=first, unit="step", disable=not accelerator.is_main_process) as bar:
            for step, batch in enumerate(loader, first + 1):
                # Dropout too depends only on the seed, the step and the process.
                torch.manual_seed(hash((recipe.seed, step, accelerator.process_index)) % 2**63)
                recent.append(self.step(batch))
                bar.update()
                saving = step % recipe.save_every == 0 or step == recipe.max_steps
                if saving or step % _LOG_EVERY == 0:
                    measured = accelerator.reduce(torch.stack(recent).mean(0), "mean")
                    if not all(t.isfinite().all() for t in [measured, *(self.parameters if saving else ())]):
                        raise self.folder.stopped(f"the loss is not finite by step {step}; try a lower learning rate")
                    loss, norm = measured.tolist()
                    bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                    accelerator.log({"loss": loss, "grad_norm": norm, "rate": self.scheduler.get_last_lr()[0]}, step)
                    recent.clear()
                if saving:
                    self.record |= {"step": step, "seconds": round(time.monotonic() - started, 1)}
                    if accelerator.is_main_process:
                        self._save(step)
                    accelerator.wait_for_everyone()
        accelerator.end_training()
        return self.folder.path

    def _save(self, step: int) -> None:
        final = step == self.recipe.max_steps
        if final:
            for name, initial in self.initial.items():
                parameter = self.model.encoder.get_parameter(name).detach()
                parameter.lerp_(initial.to(parameter.device), self.recipe.pull_back)
        model = self._plain_model()
        if self.data.held_out:
            split = EncodedSplit(Embedder(model, self.processor, self.dtype), self.data.held_out)
            shots = [k for k in (1, 5) if all(len(relation.examples) > k for relation in self.data.held_out)]
            scores = [split.accuracy(min(10, len(self.data.held_out)), k, _VALIDATION_EPISODES) for k in shots]
            self.record["validation"][str(step)] = scores
            self.accelerator.log({f"held_out_{score['k_shot']}_shot": score["accuracy"] for score in scores}, step)
        with self.folder.staged() as staging:
            export(model, self.processor, staging, self.record | {"finished": final}, self.default_support)
            if not final:
                self.accelerator.save_state(str(staging / "state"))
            elif self.adapter:
                save_adapter(self.adapter, model, self.recipe.encoder_revision, staging / "adapter")
        if final:
            self.folder.keep_final()
        saved = self.folder.path if final else self.folder.keep_checkpoint(step)
        if self.repo_id:
            try:
                push(saved, self.repo_id, self.public, message=f"Step {step}")
            except Exception as error:  # No fault of the network or the Hub may cost a run.
                logger.warning("could not publish step %d (%s); `fsre push` can do it later", step, error)

    def _plain_model(self) -> Any:
        """A copy for saving and validation, with any adapter merged in and the final config."""
        model, adapter = copy.deepcopy((self.model, self.adapter))
        if adapter:
            model.encoder = adapter.merge_and_unload()
        model.config.update(self.recipe.final_config)
        return model

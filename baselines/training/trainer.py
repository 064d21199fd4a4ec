"""Train a network within a budget of time, on any device and number of processes, resumably."""

import io
import json
import math
import pickle
import time
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from accelerate import Accelerator

from baselines.fields.loader import Batch, SurfaceLoader
from baselines.fields.network import FieldNetwork
from baselines.training.schedule import PLATEAU_EPOCHS, PLATEAU_FACTOR, rate_factor
from baselines.training.settings import Training
from hub.errors import DataError
from hub.files import write_atomically
from hub.progress import progress_bar, say

CHECKPOINT_FILE, LOG_FILE = "checkpoint.pt", "log.jsonl"
CHECKPOINT_SECONDS = 20
LOG_POINTS = 200
GRACE = 0.02


@dataclass
class State:
    step: int = 0
    seconds: float = 0.0
    finished: bool = False
    best_loss: float = math.inf
    best_epoch: float = 0.0
    validations: int = 0
    plateau_factor: float = 1.0
    plateau_epoch: float = 0.0
    log: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    def __init__(
        self,
        accelerator: Accelerator,
        network: FieldNetwork,
        settings: Training,
        training: SurfaceLoader,
        validation: SurfaceLoader | None,
        folder: Path,
    ) -> None:
        self.accelerator, self.network, self.settings = accelerator, network, settings
        self.training, self.validation, self.folder = training, validation, folder
        kind = torch.optim.AdamW if settings.optimiser == "adamw" else torch.optim.Adam
        network.to(accelerator.device)
        optimiser = kind(
            network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        self.model, self.optimiser = accelerator.prepare(network, optimiser)
        self.state = State()
        self.best_weights: dict[str, torch.Tensor] = {}
        self._losses: list[float] = []

    @property
    def epoch(self) -> float:
        return self.state.step / len(self.training)

    @property
    def progress(self) -> float:
        by_time = self.state.seconds / (60 * self.settings.max_minutes)
        if not self.settings.epochs:
            return min(1.0, by_time)
        # The clock counts only after a grace, so that a run that its epochs end repeats exactly.
        return min(1.0, max(self.epoch / self.settings.epochs, (by_time - GRACE) / (1 - GRACE)))

    def train(self) -> State:
        """Leaves the weights with the best validation loss in the network; without validation, the last."""
        self._restore()
        if not self.state.finished:
            self._run()
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        if self.best_weights:
            self.network.load_state_dict(self.best_weights)
        return self.state

    def _run(self) -> None:
        state, quiet = self.state, not self.accelerator.is_main_process
        started, saved_at = time.monotonic() - state.seconds, state.seconds
        layout = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"
        with progress_bar(
            "Training", 1.0, initial=self.progress, bar_format=layout, disable=quiet, delay=0
        ) as bar:
            while not state.finished:
                for batch in self.training.epoch(*divmod(state.step, len(self.training))):
                    loss = self._step(batch.to(self.accelerator.device))
                    # Agreed between processes, so that all take the same turns below.
                    loss, state.seconds = self._mean_over_processes(loss, time.monotonic() - started)
                    self._after_step(loss)
                    if state.finished or state.seconds - saved_at > CHECKPOINT_SECONDS:
                        self._save()
                        saved_at = state.seconds
                    bar.set_postfix_str(self._status(), refresh=False)
                    bar.update(self.progress - bar.n)
                    if state.finished:
                        break

    def _step(self, batch: Batch) -> float:
        settings, accelerator = self.settings, self.accelerator
        factor = rate_factor(settings.schedule, self.progress) * self.state.plateau_factor
        for group in self.optimiser.param_groups:
            group["lr"] = settings.learning_rate * factor
        # Seeded by the step, so that a resumed run draws what an unbroken one would.
        torch.manual_seed(hash((settings.seed, self.state.step, accelerator.process_index)))
        self.model.train()
        parts, total = batch.parts(settings.cases_a_pass or len(batch.cases)), 0.0
        for part in parts:
            with nullcontext() if part is parts[-1] else accelerator.no_sync(self.model):
                predicted = self.model(part.points, part.normals, part.conditions)
                loss = self.network.loss(predicted, part) * len(part.cases) / len(batch.cases)
                accelerator.backward(loss)
            total += loss.item()
        if settings.clip:
            accelerator.clip_grad_norm_(self.model.parameters(), settings.clip)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.state.step += 1
        return total

    def _mean_over_processes(self, *values: float) -> list[float]:
        if self.accelerator.num_processes == 1:
            return list(values)
        return self.accelerator.reduce(torch.tensor(values, device=self.accelerator.device), "mean").tolist()

    def _after_step(self, loss: float) -> None:
        state, settings = self.state, self.settings
        self._check_finite(loss, "training")
        self._losses.append(loss)
        state.finished = self.progress >= 1
        if settings.validations is None:
            due = state.step % len(self.training) == 0
        else:
            due = self.progress * settings.validations >= state.validations + 1
        if self.validation and (due or state.finished):
            self._log(validation_loss=self._validate(self.validation))
        elif (
            state.finished
            or self.progress >= (state.log[-1]["progress"] if state.log else 0) + 1 / LOG_POINTS
        ):
            self._log()

    def _check_finite(self, loss: float, kind: str) -> None:
        if not math.isfinite(loss):
            raise DataError(
                f"The {kind} loss became {loss} at step {self.state.step}, so the run stopped. "
                f"Try a lower rate than {self.settings.learning_rate:g} with --set learning_rate=..., and a new --out."
            )

    @torch.no_grad()
    def _validate(self, loader: SurfaceLoader) -> float:
        state, settings = self.state, self.settings
        self.network.eval()
        total = cases = 0.0
        for batch in loader.epoch(0):  # always the same points
            batch = batch.to(self.accelerator.device)
            predicted = self.network(batch.points, batch.normals, batch.conditions)
            total += self.network.loss(predicted, batch).item() * len(batch.cases)
            cases += len(batch.cases)
        total, cases = self._mean_over_processes(total, cases)
        loss = total / cases
        self._check_finite(loss, "validation")

        state.validations = int(self.progress * (settings.validations or 0))
        if loss < state.best_loss:
            state.best_loss, state.best_epoch, state.plateau_epoch = loss, self.epoch, self.epoch
            self.best_weights = {name: value.clone() for name, value in self.network.state_dict().items()}
        if settings.schedule == "plateau" and self.epoch - state.plateau_epoch > PLATEAU_EPOCHS:
            state.plateau_factor, state.plateau_epoch = state.plateau_factor * PLATEAU_FACTOR, self.epoch
        if (
            settings.patience
            and self.epoch >= max(state.best_epoch, settings.warmup_epochs) + settings.patience
        ):
            state.finished = True
        return loss

    def _log(self, **more: float) -> None:
        entry = {
            "step": self.state.step,
            "epoch": self.epoch,
            "minutes": self.state.seconds / 60,
            "progress": self.progress,
            "learning_rate": self.optimiser.param_groups[0]["lr"],
            "loss": sum(self._losses) / len(self._losses),
        }
        self.state.log.append(entry | more)
        self._losses = []

    def _status(self) -> str:
        loss = f", loss {self.state.log[-1]['loss']:.3g}" if self.state.log else ""
        best = f", best validation {self.state.best_loss:.3g}" if self.best_weights else ""
        return f"epoch {self.epoch:.1f}{loss}{best}"

    def _save(self) -> None:
        if not self.accelerator.is_main_process:
            return
        checkpoint = {
            "state": asdict(self.state),
            "weights": self.network.state_dict(),
            "best_weights": self.best_weights,
            "optimiser": self.optimiser.state_dict(),
        }
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_atomically(self.folder / CHECKPOINT_FILE, buffer.getvalue())
        write_atomically(
            self.folder / LOG_FILE, "".join(json.dumps(e) + "\n" for e in self.state.log).encode()
        )

    def _restore(self) -> None:
        path = self.folder / CHECKPOINT_FILE
        if not path.exists():
            return
        try:
            checkpoint = torch.load(path, self.accelerator.device, weights_only=True)
            self.state, self.best_weights = State(**checkpoint["state"]), checkpoint["best_weights"]
            self.network.load_state_dict(checkpoint["weights"])
            self.optimiser.load_state_dict(checkpoint["optimiser"])
        except (EOFError, LookupError, OSError, RuntimeError, TypeError, pickle.UnpicklingError) as error:
            raise DataError(f"{path} is damaged. Delete it to train from the start.") from error
        if self.accelerator.is_main_process:
            done = "This run has finished training" if self.state.finished else "Resuming"
            say(f"{done} after {self.state.step} steps and {self.state.seconds / 60:.1f} minutes")

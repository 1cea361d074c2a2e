"""Stages 2 and 4: fine-tune a causal language model on training lines."""

import json
import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from peft import load_peft_weights, set_peft_model_state_dict
from transformers import PrinterCallback, TrainerCallback, TrainingArguments, set_seed

from selfrag_graph.backends.reflection.codec import Codec
from selfrag_graph.backends.reflection.in_process import context_length
from selfrag_graph.backends.reflection.source import MANIFEST, VERSION, Source
from selfrag_graph.base.jobs import Progress
from selfrag_graph.base.passage import digest
from selfrag_graph.errors import InputError
from selfrag_graph.models.pretrained import device, quiet
from selfrag_graph.training.lines import EncodedLine, TrainingLine
from selfrag_graph.training.packing import Row, pack
from selfrag_graph.training.saving import save_model
from selfrag_graph.training.trainer import RowTrainer, supports_tree_attention
from selfrag_graph.training.vocabulary import add_missing_tokens, with_adapter

logger = logging.getLogger(__name__)

_SHARE_HELD_OUT = 0.05
_MAX_HELD_OUT = 150


@dataclass(frozen=True)
class Settings:
    base: str
    full: bool = False
    rank: int = 16
    row_tokens: int = 512
    trainer: dict[str, Any] = field(default_factory=dict)
    """Fields of transformers' `TrainingArguments`."""


def finetune(
    lines: Sequence[TrainingLine],
    out: Path,
    settings: Settings,
    about: dict[str, Any],
    progress: Progress,
    report: Callable[[str], None],
) -> dict[str, Any] | None:
    """Train, resuming from the last checkpoint in `out`, and save the model there.

    Returns its manifest, which includes `about`. In a distributed run, all but rank 0 return None.
    """
    run = _run_id(lines, settings)
    if finished := _finished_manifest(out, run):
        return finished
    arguments = _training_arguments(out / f"checkpoints-{run}", settings)
    set_seed(arguments.seed)
    earlier = _earlier_adapter(settings)
    model, tokenizer, codec = _load_base(settings, earlier, arguments.bf16)
    width = settings.row_tokens if supports_tree_attention(model) else 0
    training, held_out = _split_rows(lines, codec, context_length(model), width)
    if not held_out:
        arguments.eval_strategy = "no"

    trainer = RowTrainer(
        codec, model=model, args=arguments, train_dataset=training, eval_dataset=held_out or None
    )
    trainer.remove_callback(PrinterCallback)
    if trainer.is_world_process_zero():
        trainer.add_callback(_Reporter(progress, report))
    with quiet():
        trainer.train(resume_from_checkpoint=_last_checkpoint(Path(arguments.output_dir or "")))
        history = trainer.state.log_history
        figures = [entry["eval_groups"] for entry in history if "eval_groups" in entry]
        if held_out and not any("eval_groups" in entry for entry in history[-2:]):
            figures.append(trainer.evaluate()["eval_groups"])
    weights = trainer.accelerator.get_state_dict(trainer.model_wrapped)
    if not trainer.is_world_process_zero():
        return None

    manifest = {
        "version": VERSION,
        **about,
        "run": run,
        "settings": asdict(settings),
        "parameters": model.num_parameters(),
        "processes": arguments.world_size,
        "lines": len(lines),
        "tokens": sum(len(row.ids) for row in training),
        "loss": [round(entry["loss"], 4) for entry in history if "loss" in entry],
        "held_out": figures[-1] if figures else {},
    }
    if earlier:
        manifest["adapts"] = earlier.base
    save_model(out, model, tokenizer, manifest, weights)
    for checkpoints in out.glob("checkpoints-*"):
        shutil.rmtree(checkpoints)
    return manifest


def _run_id(lines: Sequence[TrainingLine], settings: Settings) -> str:
    """Hash what must match for a run to resume. The number of processes sets a step's size."""
    text = repr((lines, settings, os.environ.get("WORLD_SIZE", "1")))
    # The ids in users' folders were hashed with this spelling, and must still match.
    return digest(text.replace("TrainingLine(", "Line("))


def _finished_manifest(out: Path, run: str) -> dict[str, Any] | None:
    """Return the manifest if this run has finished. Refuse a folder that holds anything else."""
    manifest = json.loads((out / MANIFEST).read_text()) if (out / MANIFEST).exists() else {}
    if manifest.get("run") == run:
        return manifest
    used = out.is_file() or any(path.is_file() for path in out.rglob("*"))
    if used and not (out / f"checkpoints-{run}").exists():
        raise InputError(
            f"{out} holds something else than a run with this data, these settings and this "
            "many processes: choose another --out, or empty it"
        )
    return None


def _training_arguments(checkpoints: Path, settings: Settings) -> TrainingArguments:
    fields: dict[str, Any] = {
        "num_train_epochs": 1,
        "learning_rate": 2e-5 if settings.full else 5e-4,
        "warmup_steps": 0.03,
        "gradient_accumulation_steps": 2,
        "bf16": device() == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False),
        "use_cpu": device() == "cpu",
        "logging_steps": 0.05,
        "eval_strategy": "steps",
        "eval_steps": 0.25,
        "save_steps": 0.05,
        "save_total_limit": 2,
        "ddp_find_unused_parameters": False,
        "report_to": "none",
    }
    fixed: dict[str, Any] = {
        "output_dir": str(checkpoints),
        "per_device_train_batch_size": 1,
        "per_device_eval_batch_size": 1,
        "remove_unused_columns": False,
        "dataloader_pin_memory": False,
        "disable_tqdm": True,
    }
    if taken := fixed.keys() & settings.trainer.keys():
        raise InputError(f"{min(taken)} can't be set: see --row-tokens and --out")
    try:
        arguments = TrainingArguments(**fields | settings.trainer | fixed)
    except (TypeError, ValueError) as error:
        raise InputError(f"invalid --set: {error}") from None
    if arguments.n_gpu > 1:
        raise InputError(
            f"there are {arguments.n_gpu} GPUs: use them all with accelerate launch -m "
            "selfrag_graph train, or choose one with CUDA_VISIBLE_DEVICES"
        )
    return arguments


def _load_base(settings: Settings, earlier: Source | None, bf16: bool) -> tuple[Any, Any, Codec]:
    source = Source(earlier.base) if earlier else Source.named(settings.base)
    dtype = "bfloat16" if bf16 and not settings.full else "float32"
    tokenizer, model = source.tokenizer(), source.model(dtype)
    add_missing_tokens(model, tokenizer)
    codec = Codec(tokenizer, source.name)
    if settings.full:  # merging an adapter leaves the weights frozen
        return model.requires_grad_(True), tokenizer, codec
    model = with_adapter(model, list(codec.ids.values()), settings.rank)
    if earlier:
        set_peft_model_state_dict(model, load_peft_weights(earlier.location, "cpu"))
    return model, tokenizer, codec


def _earlier_adapter(settings: Settings) -> Source | None:
    """The adapter that this run trains further, if its base is one."""
    source = Source.named(settings.base)
    if settings.full or not source.base:
        return None
    if not source.manifest:
        raise InputError(f"{source.name} is an adapter: run selfrag train export, and train that")
    if (rank := source.manifest["settings"]["rank"]) != settings.rank:
        raise InputError(f"{source.name} is an adapter of rank {rank}: add --rank {rank}")
    return source


def _split_rows(
    lines: Sequence[TrainingLine], codec: Codec, context: int, width: int
) -> tuple[list[Row], list[Row]]:
    """Pack the lines into training rows and held-out rows, which share no prompt."""
    groups: dict[str, list[EncodedLine]] = defaultdict(list)
    for line in lines:
        if len((encoded := line.encode(codec)).ids) <= context:
            groups[digest(line.prompt)].append(encoded)
    if dropped := len(lines) - sum(map(len, groups.values())):
        if not groups:
            raise InputError(f"no line fits the model's context of {context} tokens")
        logger.warning("left out %d lines longer than the context, %d tokens", dropped, context)
    shuffled = [groups[key] for key in sorted(groups)]
    held = min(int(len(shuffled) * _SHARE_HELD_OUT), _MAX_HELD_OUT)
    return pack(shuffled[held:], width), pack(shuffled[:held], width)


def _last_checkpoint(folder: Path) -> str | None:
    """Find the latest complete checkpoint: one with a valid state file, which is written last."""
    steps = {}
    for state in folder.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            steps[str(state.parent)] = json.loads(state.read_text())["global_step"]
    return max(steps, key=steps.__getitem__, default=None)


class _Reporter(TrainerCallback):
    def __init__(self, progress: Progress, report: Callable[[str], None]) -> None:
        self._progress, self._report = progress, report

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step:
            self._report(f"resuming after step {state.global_step}")

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress(state.global_step, state.max_steps)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        step = f"step {state.global_step} of {state.max_steps}"
        if "loss" in logs:
            self._report(f"{step}: loss {logs['loss']:.3f}")
        if groups := logs.get("eval_groups"):
            agreement = ", ".join(f"{name} {g['agreement']:.0%}" for name, g in groups.items())
            self._report(f"{step}: held-out agreement: {agreement}")

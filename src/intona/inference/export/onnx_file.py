"""Which bundles can be exported, what the file says of itself, and writing it."""

import json
import os
from importlib.metadata import distribution, version
from pathlib import Path

import numpy as np

from intona.config.schema import Config
from intona.features.encoders.checkpoints import Checkpoint
from intona.inference.bundle import About, Encoder, read_bundle
from intona.inference.card import headline
from intona.inference.judge import Judge
from intona.models.starts import HEADS
from intona.runtime.arrays import RATE_HZ
from intona.runtime.bundle_files import GENERAL, located
from intona.runtime.errors import IntonaError, log
from intona.runtime.storage import atomic
from intona.settings import load_config

_WHISPERS = [name for name in HEADS if name.startswith("whisper")]
_WHAT_WORKS = f"Export takes {GENERAL}, and bundles of {', '.join(_WHISPERS)}"
_MOST_BYTES = 2**31  # Of one protobuf message.
_BESIDE_LAYERS = 2**26  # At most: the encoder's first steps, the detector and the head.


def _check_place(out: Path, folder: Path) -> None:
    if out.is_dir() or out.suffix.lower() != ".onnx":
        fault = "is a folder" if out.is_dir() else "does not end in .onnx"
        raise IntonaError(f"{out} {fault}. Give a file's name, such as model.onnx.")
    if folder.resolve() in out.parent.resolve().joinpath(out.name).parents:
        raise IntonaError(
            f"{out} lies inside the bundle, which holds only its own files. Choose another folder."
        )


def _check_model(folder: Path, about: About) -> None:
    read = next(iter(about.encoders), "") if about.model == GENERAL else about.model
    if read not in _WHISPERS:
        model = f"{GENERAL} on {read}" if about.model == GENERAL else about.model
        raise IntonaError(
            f"The bundle {folder} holds {model}, which cannot be exported. {_WHAT_WORKS}. "
            "Train one of those, or run this one with `intona serve`."
        )
    if about.adapt.speaker:
        raise IntonaError(
            f"The bundle {folder} is speaker-adapted, and an exported model judges one recording "
            f"alone. {_WHAT_WORKS}, trained without adapt.speaker."
        )


def _check_encoder(folder: Path, checkpoint: Checkpoint) -> None:
    from intona.features.encoders.whisper import STEPS, THINNING, reading

    if checkpoint.family != "whisper":
        raise IntonaError(
            f"The bundle {folder} reads an encoder of the {checkpoint.family} family, which cannot "
            f"be exported. {_WHAT_WORKS}, with a Whisper in encoder.checkpoints."
        )
    with reading(checkpoint, "cpu") as reader:
        width, wide = checkpoint.width, len(reader("layers.0.fc1.bias"))
    in_int8 = checkpoint.precision == "int8"
    layer = width * (4 * width + 2 * wide) * (1 if in_int8 else 4) + 8 * width * STEPS // THINNING
    if (size := checkpoint.layers[-1] * layer + _BESIDE_LAYERS) >= _MOST_BYTES:
        fix = "a smaller Whisper" if in_int8 else "-S encoder.precision=int8, a quarter of the size"
        raise IntonaError(
            f"The bundle {folder} would take about {size / 2**30:.1f} GiB, and an ONNX file holds "
            f"less than 2. Train it again with {fix}, or with a lower encoder.depth."
        )


def _silero_licence() -> str:
    return distribution("silero-vad").read_text("licenses/LICENSE") or ""


def _metadata(about: About, encoder: Encoder, checkpoint: Checkpoint) -> dict[str, str]:
    card = about.card
    credits = [*(card.terms.credits if card.terms else ())]
    credits.append(f"The encoder {encoder.name}, under its own licence.")
    if about.audio.detector != "energy":
        credits.append(f"Silero VAD, https://github.com/snakers4/silero-vad\n{_silero_licence()}")
    lists = {"labels": about.labels, "marks": card.all_marks, "credits": credits}
    return {name: json.dumps(items, ensure_ascii=False) for name, items in lists.items()} | {
        "target": about.target,
        "model": about.model,
        "description": headline(about.model, card),
        "licence": card.terms.licence if card.terms else "",
        "precision": "int8" if checkpoint.precision == "int8" else "float32",
        "rate_hz": str(RATE_HZ),
        "intona_version": version("intona"),
    }


def export(
    bundle: str | os.PathLike[str], out: str | os.PathLike[str], config: Config | None = None
) -> Path:
    """Write a bundle, or "general", as one ONNX file from 16 kHz samples to `predict`'s answers.

    `config` says where the encoder's files lie. An earlier file at `out` is replaced.
    """
    from onnx import helper

    folder, out = located(Path(bundle)), Path(out)
    stored = read_bundle(folder)
    _check_place(out, folder)
    _check_model(folder, about := stored.about)
    judge = Judge(folder, stored, config or load_config())
    (spec,) = judge.sets.values()
    _check_encoder(folder, checkpoint := spec.arguments[0])
    # Weights that do not fit the encoder are refused here, and not by the user's runtime.
    judge.verdict({spec.name: np.zeros((1, len(spec.columns)), np.float32)}, {})
    with atomic(out) as stream:
        from intona.inference.export.assembly import assembled

        model = assembled(stored, checkpoint)
        metadata = _metadata(about, about.encoders[spec.name], checkpoint)
        helper.set_model_props(model, metadata)
        model.producer_name, model.producer_version = "intona", metadata["intona_version"]
        stream.write(model.SerializeToString())
    log.info(" ".join(filter(None, [metadata["description"], metadata["licence"]])))
    return out

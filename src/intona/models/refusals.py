"""Settings under which a part cannot learn, refused before any feature is extracted."""

from intona.config.schema import Config
from intona.corpus.answers import target_columns
from intona.corpus.manifest import EMOTION
from intona.features.encoders.lower import ENCODER
from intona.features.sets import FeatureSpec
from intona.models.finetuned.lora import LORA
from intona.models.interface import ModelSpec
from intona.runtime.errors import IntonaError


def check_part(spec: ModelSpec | FeatureSpec, config: Config) -> None:
    target = config.target
    if isinstance(spec, FeatureSpec):
        if spec.part.precomputed and (leaked := target_columns(target, spec.columns)):
            raise IntonaError(
                f"precomputed.{spec.name} has the column {leaked[0]}, which would give the "
                f"{target} away. Remove it, or rename it if it is a feature."
            )
        return
    centred = "model" in spec.settings and spec.settings["model"].loss == "ce_center"
    if centred and target != EMOTION:
        keep = ", and in DVC list model.loss in paper_except" * bool(config.paper)
        raise IntonaError(
            f"model.loss=ce_center needs emotions, and {target} is a number. "
            f"Set model.loss=ce{keep}."
        )
    if spec.name == LORA.name and config.adapt.speaker:
        raise IntonaError(
            "Fine-tuning needs the encoder's own states, which adapt.speaker would change. "
            f"Set adapt.speaker=false, or choose the model {ENCODER}."
        )

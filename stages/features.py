"""Extract the feature sets that the active models read."""

from intona.config.schema import Config
from intona.runtime.errors import log
from intona.features.cache import build_stores
from intona.registry import stored_requests
from intona.project.manifests import split_manifest, with_audio
from intona.project.stage import FEATURES, active_models, run, stage_item


def main(config: Config) -> None:
    manifest = with_audio(split_manifest(stage_item()), config)
    requests = stored_requests(active_models(config), config)
    extracted = build_stores(manifest, requests, config, FEATURES / manifest.name)
    log.info(
        f"Extracted {extracted} of {len(manifest.utterances)} utterances; the rest were cached."
    )


if __name__ == "__main__":
    run(main)

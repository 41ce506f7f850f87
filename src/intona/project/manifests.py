"""The manifests that the ingest and split stages save."""

import dataclasses

from intona.config.schema import Config
from intona.corpus.locate import root_of
from intona.corpus.manifest import Manifest
from intona.project.stage import MANIFESTS, SPLITS


def ingested(corpus: str, config: Config) -> Manifest:
    """The corpus's own rows."""
    return with_audio(Manifest.load(MANIFESTS / f"{corpus}.json", {}), config)


def split_manifest(corpus: str) -> Manifest:
    """The rows that the corpus's folds count, without the way to their audio."""
    return Manifest.load(SPLITS / corpus / "manifest.json", {})


def with_audio(manifest: Manifest, config: Config) -> Manifest:
    """The manifest, knowing where its recordings lie on this machine."""
    corpora = {utterance.corpus for utterance in manifest.utterances}
    return dataclasses.replace(manifest, roots={name: root_of(name, config) for name in corpora})

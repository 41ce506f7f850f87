"""Writing settings into a project's params.yaml."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from intona.config.papers import changed, preset, value_of
from intona.config.places import PARAMS
from intona.config.schema import Config
from intona.runtime.errors import log
from intona.settings import key_of, load_config


def _update(document: Any, defaults: dict[str, Any], wanted: dict[str, Any]) -> None:
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(document.get(key), dict):
            _update(document[key], defaults.get(key, {}), value)
        elif key not in document or value != defaults.get(key):
            document[key] = json.loads(json.dumps(value))  # Tuples become lists.


def write_params(path: Path, wanted: dict[str, Any]) -> None:
    """Put in the settings that the file lacks or that are not the defaults. Comments stay."""
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.preserve_quotes, yaml.default_flow_style, yaml.width = True, None, 4096
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document = yaml.load(path)
    _update(document, load_config(in_project=False).tree(), wanted)
    yaml.dump(document, path)


def keys_set_by(command: Sequence[str]) -> list[str]:
    """The keys after -S, if the command is a `dvc exp run`."""
    if "run" not in command or not {"exp", "experiments"} & {*command[: command.index("run")]}:
        return []
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("-S", "--set-param", action="append", default=[])
    texts = parser.parse_known_args(command[command.index("run") :])[0].set_param
    return [key_of(text.removeprefix(f"{PARAMS}:")) for text in texts]


def with_typed_settings(config: Config) -> Config:
    """Keep a paper from replacing what the running `dvc exp run -S` has set to its everyday value.

    That -S leaves params.yaml as it was, so only the command shows it. Listed in the file's
    `paper_except`, it reaches every stage and is saved with the experiment.
    """
    if not config.paper:
        return config
    import psutil

    commands = (each.as_dict(["cmdline"])["cmdline"] or [] for each in psutil.Process().parents())
    typed = next(filter(None, map(keys_set_by, commands)), [])
    own = load_config({"paper": None})
    lost = [
        key
        for key, value in preset(config).items()
        if key in typed and key not in changed(config) and value_of(own, key) != value
    ]
    if lost:
        write_params(Path(PARAMS), {"paper_except": [*own.paper_except, *lost]})
        log.info(f"Added {', '.join(lost)} to paper_except in {PARAMS}, as -S has set them.")
    return load_config() if lost else config

"""The file in which a project pins its release of Intona, and the libraries behind its scores."""

import json
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path

from intona.runtime.errors import IntonaError

PINS = "requirements-intona.txt"
_LIBRARIES = (
    *("numpy", "scipy", "scikit-learn", "torch", "transformers", "pyworld"),
    *("praat-parselmouth", "python_speech_features", "soundfile", "soxr", "av"),
    *("silero-vad", "onnxruntime"),
)


def pins_text() -> str:
    """What is installed now, as constraints for pip."""
    source = "PATH/TO/INTONA[encoders]"
    origin = json.loads(distribution("intona").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        source = f"intona[encoders] @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    lines = [
        "# What this project was made with. Intona is not on a package index, so install it with:",
        f"#   pip install '{source}' --constraint {PINS}",
    ]
    for name in ("intona", *_LIBRARIES):
        with suppress(PackageNotFoundError):  # A suffix such as +cpu is not on the index.
            lines.append(f"{name}=={version(name).partition('+')[0]}")
    return "\n".join(lines) + "\n"


def check_pin() -> None:
    """Refuse to run a project's stages with another release than they were written for."""
    text = Path(PINS).read_text("utf-8") if Path(PINS).exists() else ""
    if (pin := re.search(r"^intona==(\S+)", text, re.MULTILINE)) and pin[1] != version("intona"):
        raise IntonaError(
            f"{PINS} asks for Intona {pin[1]}, and this is {version('intona')}. Install that "
            "release, or move the project to this one with `intona init . --upgrade`."
        )

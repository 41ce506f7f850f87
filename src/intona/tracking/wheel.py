"""The running Intona as a wheel, which a logged model carries.

Intona is not on a package index, where anyone could publish under its name. An installed package
has no build files, so the wheel is zipped from the files at hand.
"""

import base64
import hashlib
import io
import zipfile
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path

from intona.config.places import PARAMS
from intona.settings import template_folder

_PACKAGE = Path(__file__).resolve().parents[1]
_WHEEL = "Wheel-Version: 1.0\nGenerator: intona\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def _checksum(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def wheel() -> tuple[str, bytes]:
    """Its path within a model, and its content: the code and the default settings.

    MLflow reuses an environment whose requirements read the same, so the path follows the content.
    """
    installed = distribution("intona")
    name = f"intona-{installed.version}"
    code = {path.relative_to(_PACKAGE.parent): path for path in sorted(_PACKAGE.rglob("*.py"))}
    files = {place.as_posix(): path.read_bytes() for place, path in code.items()} | {
        f"intona/template/{PARAMS}": (template_folder() / PARAMS).read_bytes(),
        f"{name}.dist-info/METADATA": (installed.read_text("METADATA") or "").encode(),
        f"{name}.dist-info/licenses/LICENSE": (
            installed.read_text("licenses/LICENSE") or ""
        ).encode(),
        f"{name}.dist-info/WHEEL": _WHEEL.encode(),
    }
    lines = [f"{place},sha256={_checksum(data)},{len(data)}\n" for place, data in files.items()]
    record = f"{name}.dist-info/RECORD"
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for place, data in files.items():
            archive.writestr(place, data)
    folder = hashlib.sha256(files[record]).hexdigest()[:16]
    return f"wheels/{folder}/{name}-py3-none-any.whl", stream.getvalue()


def pinned_libraries(encoders: bool) -> list[str]:
    """Intona's dependencies at their installed versions."""
    from packaging.requirements import Requirement

    pins = []
    for needed in map(Requirement, distribution("intona").requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": "encoders" * encoders}):
            with suppress(PackageNotFoundError):  # A suffix such as +cpu is not on the index.
                pins.append(f"{needed.name}=={version(needed.name).partition('+')[0]}")
    return pins

"""Checksummed downloads, unpacked within limits."""

import logging
import stat
import zipfile
import zlib
from pathlib import Path, PureWindowsPath
from typing import IO

from intona.corpus.known import Download
from intona.runtime.errors import IntonaError

MAX_ARCHIVE_BYTES = 4 * 2**30  # Unpacked.
MAX_ARCHIVE_FILES = 100_000

_TIMEOUT_S = 20


def unpack(archive: Path, folder: Path) -> None:
    """Unpack a zip file. Its directory is checked in full before anything is written."""
    try:
        with zipfile.ZipFile(archive) as packed:
            members = packed.infolist()
            # zipfile stops reading a member at its stated size, so the sum is a true bound.
            size_bytes = sum(member.file_size for member in members)
            if size_bytes > MAX_ARCHIVE_BYTES or len(members) > MAX_ARCHIVE_FILES:
                raise IntonaError(
                    f"{archive.name} unpacks to {len(members)} files and {size_bytes} bytes, over "
                    f"the limit of {MAX_ARCHIVE_FILES} files or {MAX_ARCHIVE_BYTES} bytes."
                )
            for member in members:
                name = PureWindowsPath(member.filename)  # Knows both separators, and drives.
                if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
                    raise IntonaError(
                        f"{archive.name} holds '{member.filename}', a link or a path that leads "
                        "out of its folder."
                    )
            packed.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise IntonaError(f"{archive.name} is not a readable zip file ({error}).") from None


class _Bounded:
    """A file that takes no more than the expected size, whatever the server sends."""

    def __init__(self, stream: IO[bytes], size_bytes: int) -> None:
        from tqdm import tqdm

        self._stream, self._left_bytes = stream, size_bytes
        self.flush = stream.flush
        self.bar = tqdm(total=size_bytes, unit="B", unit_scale=True, disable=None, leave=False)

    def write(self, chunk: bytes) -> None:
        self._left_bytes -= len(chunk)
        if self._left_bytes < 0:
            raise IntonaError("The server sends more than the published size.")
        self._stream.write(chunk)
        self.bar.update(len(chunk))


def fetch(download: Download, folder: Path) -> None:
    """Download an archive, check it, and leave its contents in `folder`."""
    import pooch

    # Zenodo answers 403 to the User-Agent that requests sends by default.
    headers = {"User-Agent": "Intona (speech emotion recognition)"}
    get = pooch.HTTPDownloader(timeout=_TIMEOUT_S, chunk_size=2**16, headers=headers)

    def bounded(url: str, target: str, owner: object) -> None:
        with Path(target).open("wb") as stream:
            output = _Bounded(stream, download.size_bytes)
            with output.bar:
                get(url, output, owner)

    pooch.get_logger().setLevel(logging.WARNING)
    name = download.url.rpartition("/")[2]
    try:
        pooch.retrieve(download.url, download.checksum, name, folder, downloader=bounded)
    except OSError as error:  # Includes the errors of requests.
        raise IntonaError(f"The download failed ({error}).") from None
    except ValueError:
        raise IntonaError(f"The download lacks the checksum {download.checksum}.") from None
    unpack(folder / name, folder)
    (folder / name).unlink()

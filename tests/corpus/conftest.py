import zlib

import numpy as np
import pytest
import soundfile


@pytest.fixture
def record(tmp_path):
    """Writes a different clip under each name, and gives their folder."""

    def write(*names, seconds=0.3):
        for name in names:
            path = tmp_path / "voices" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            soundfile.write(path, rng.uniform(-0.3, 0.3, round(16_000 * seconds)), 16_000)
        return tmp_path / "voices"

    return write

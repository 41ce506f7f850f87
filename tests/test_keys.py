"""What `code_key` counts, on a small package of the test's own."""

import importlib.metadata

import pytest

from intona.registry import Registry
from intona.runtime import keys

FILES = {
    "top.py": '"""Top."""\nfrom intona.low import used\n\ndef main():\n    return used()\n',
    "low.py": """
import numpy as np
from intona import page

LIMIT = 3
SPARE = 4
type Size = int
type Other = str

def used():
    from intona.runtime.workers import pool
    size: Size
    return np.ones(LIMIT), page.show(), pool

def unused():
    import scipy
    return SPARE
""",
    "page.py": "def show():\n    return 1\n",
    "page.html": "<p>Hello",
    "runtime/workers.py": "pool = 5\n",
}


def forget():
    for cached in (keys.code_key, keys._source, keys._outline, keys._file_of, keys._version):
        cached.cache_clear()


@pytest.fixture(autouse=True)
def as_a_new_process():
    forget()
    yield
    forget()


@pytest.fixture
def installed(monkeypatch):
    """Pretends that a distribution has another version."""

    def install(name):
        real = importlib.metadata.version
        monkeypatch.setattr(importlib.metadata, "version", lambda n: "0" if n == name else real(n))
        forget()

    return install


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "runtime").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(keys, "_PACKAGE", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("low.py", "np.ones", "np.zeros", True),
        ("low.py", "LIMIT = 3", "LIMIT = 2", True),
        ("low.py", "SPARE = 4", "SPARE = 4\nnp.seterr(all='raise')", True),
        ("low.py", "Size = int", "Size = float", True),
        ("low.py", "Other = str", "Other = bytes", False),
        ("page.py", "return 1", "return 2", True),
        ("page.html", "Hello", "Goodbye", True),
        ("low.py", "LIMIT = 3", "LIMIT = (  # A remark.\n    3\n)", False),
        ("low.py", "def used():", 'def used():\n    """A new docstring."""', False),
        ("top.py", "Top.", "The top.", False),
        ("low.py", "SPARE = 4", "SPARE = 5", False),
        ("low.py", "return SPARE", "return 0", False),
        ("runtime/workers.py", "5", "6", False),
    ],
)
def test_only_an_edit_to_code_that_is_used_counts(package, file, old, new, counts):
    before = keys.code_key("intona.top")
    assert old in FILES[file]
    (package / file).write_text(FILES[file].replace(old, new))
    forget()
    assert (keys.code_key("intona.top") != before) == counts


@pytest.mark.parametrize(("library", "counts"), [("numpy", True), ("scipy", False)])
def test_only_the_version_of_a_library_that_is_used_counts(package, installed, library, counts):
    before = keys.code_key("intona.top")
    installed(library)
    assert (keys.code_key("intona.top") != before) == counts


def test_a_library_is_found_under_another_name_than_it_is_imported_by(installed):
    before = keys.code_key(b"import dateutil")
    installed("python-dateutil")
    assert keys.code_key(b"import dateutil") != before


def test_intonas_own_libraries_are_found_without_a_search(monkeypatch):
    searched = []
    monkeypatch.setattr(
        importlib.metadata, "packages_distributions", lambda: searched.append(1) or {}
    )
    keys.code_key(*(file.read_bytes() for file in keys._PACKAGE.rglob("*.py")))
    assert not searched


def test_a_file_that_a_plug_in_imports_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    found = set()
    for value in (1, 2):
        (tmp_path / "my_helpers.py").write_text(f"gain = {value}")
        forget()
        found.add(keys.code_key(b"from my_helpers import gain"))
    assert len(found) == 2


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("frame35", "pyworld"),
        ("frame35", "python_speech_features"),
        ("prm87", "praat-parselmouth"),
        ("svm", "scikit-learn"),
        ("gcn", "torch"),
        ("gmm", "numpy"),
    ],
)
def test_intonas_own_parts_count_their_numeric_libraries(installed, name, library):
    part = next(part for part in Registry().parts if part.name == name)
    before = type(part).code.func(part)
    installed(library)
    assert type(part).code.func(part) != before

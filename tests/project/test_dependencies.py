"""dvc.yaml, the wheel and the layers, held against the code as it is."""

import ast
import dataclasses
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from intona.config.schema import Config
from intona.features.sets import EXTRACTORS
from intona.project.scaffold import TEMPLATE
from intona.project.stage import PLACES
from intona.registry import MODELS

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "src" / "intona"
STAGES = {
    name: stage.get("do", stage)
    for name, stage in yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"].items()
}
# These decide where and whether something is computed, never what it comes to.
INERT = {"arrays", "config.load", "config.schema", "digests", "errors", "parallel", "storage"}
INERT |= {"memory", "pipeline.stage", "pipeline.manifests"}
# What a stage loads by name or calls through the API, which no import line of its own shows.
HIDDEN = {
    "split": {"corpus.combine"},
    "features": {f"features.{extractor.module}" for extractor in EXTRACTORS.values()},
    "plan": {f"models.{entry.module}" for entry in MODELS.values()},
}
# What a stage imports for a function that it never calls, or for a name alone.
IDLE = {stage: {"features.sets"} for stage in ("graphs", "aggregate", "report", "track")}
IDLE["track"] |= {"recognizer.recognizer"}


def file_of(module):
    return PACKAGE.joinpath(*module.split(".")).with_suffix(".py")


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("intona."):
            parent = node.module.removeprefix("intona.")
            for module in (parent, *(f"{parent}.{alias.name}" for alias in node.names)):
                if file_of(module).is_file():
                    yield module


def closure(modules, idle=()):
    found, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in {*found, *INERT, *idle}:
            found.add(module)
            waiting += () if module == "api" else imports(file_of(module))
    return found


def used_by(stage):
    direct = [*imports(ROOT / "stages" / f"{stage}.py"), *HIDDEN.get(stage, ())]
    used = closure(direct, IDLE.get(stage, ()))
    if "data/plans" in str(STAGES[stage]["deps"]):  # The plan holds a digest of this code.
        used -= closure(["evaluation.crossval"])
    return set(map(file_of, used))


# `link` decides no result, and `study` depends on the whole package.
@pytest.mark.parametrize("stage", sorted(STAGES.keys() - {"link", "study"}))
def test_a_stage_depends_on_the_code_that_it_uses(stage):
    deps = [ROOT / dep for dep in STAGES[stage]["deps"]]
    assert ROOT / "stages" / f"{stage}.py" in deps
    used = used_by(stage)
    missing = [f for f in sorted(used) if not any(f.is_relative_to(dep) for dep in deps)]
    assert not missing, f"Add to {stage} in dvc.yaml: {[str(f.relative_to(ROOT)) for f in missing]}"
    for dep in (dep for dep in deps if dep.is_relative_to(PACKAGE)):
        files = set(dep.rglob("[!_]*.py")) if dep.is_dir() else {dep}
        # A folder may stand for its files if the stage uses nine in ten of them.
        assert len(files & used) >= 0.9 * len(files), f"{stage} does not use {files - used}"


def test_every_setting_but_the_workers_is_hashed():
    watched = {key for s in STAGES.values() for key in s.get("params", ()) if isinstance(key, str)}
    sections = {field.name for field in dataclasses.fields(Config)}
    assert {key for key in watched if "." not in key} == sections - {"run"}
    assert "run." not in str(watched)
    assert {s for entry in MODELS.values() for s in entry.sections} <= {*STAGES["plan"]["params"]}


def test_features_watch_the_settings_that_choose_them():
    choosing = "".join(file_of(m).read_text() for m in ("models.table", "features.sets"))
    read = set(re.findall(r"\b(?:c|config)\.(?!schema)(\w+)(\.\w+)?", choosing))
    assert ("gmm", ".features") in read
    for section, key in read:
        assert {section, section + key} & {*STAGES["features"]["params"]}, section + key


def test_no_command_holds_a_name_and_every_output_has_a_reserved_place():
    for name, stage in STAGES.items():
        assert stage["cmd"] == f"sh stages/run {name}"
        for out in (*stage["outs"], *stage.get("metrics", ())):
            path = Path(out if isinstance(out, str) else next(iter(out)))
            assert any(path.is_relative_to(place) for place in PLACES)
            assert path.name not in ("folder", "files")  # DVC deletes outputs.


def test_the_wheel_ships_what_init_copies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    shipped = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert shipped == {name: f"intona/template/{name}" for name in TEMPLATE}


def packages_after(code):
    """The installed packages that are loaded once `code` has run in a new process."""
    listing = (
        "import sys; print(*{name.split('.')[0] for name, module in list(sys.modules.items()) "
        "if 'site-packages' in str(vars(module).get('__file__'))})"
    )
    command = [sys.executable, "-c", f"{code}\n{listing}"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_models_import_only_torch_numpy_scipy_and_scikit_learn():
    modules = ", ".join(f"intona.{module}" for module in HIDDEN["plan"])
    allowed = packages_after("import numpy, scipy.optimize, sklearn.svm, torch")
    assert packages_after(f"import intona.training.jobs, {modules}") <= allowed


def test_no_script_loads_a_heavy_library_as_it_starts():
    scripts = [str(script) for script in (ROOT / "stages").glob("*.py")]
    loaded = packages_after(f"import runpy\nfor script in {scripts}: runpy.run_path(script)")
    assert "numpy" in loaded
    assert not loaded & {"torch", "sklearn", "dgl", "mlflow"}

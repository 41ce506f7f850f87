"""The files that every project gets."""

import subprocess
import sys
import tomllib
from pathlib import Path

import yaml
from project.driving import ROOT

from intona.config.places import OUTPUTS, PLANS
from intona.project.scaffold import TEMPLATE


def test_each_stage_runs_its_script_on_its_key_and_writes_to_a_reserved_place():
    stages = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]
    assert stages.keys() == {script.stem for script in (ROOT / "stages").glob("*.py")}
    for name, stage in ((name, stage.get("do", stage)) for name, stage in stages.items()):
        assert stage["cmd"] == f"sh stages/run {name}"  # No user's name passes through the shell.
        assert name == "plan" or Path(stage["deps"][0]).is_relative_to(PLANS / name)
        for out in (*stage["outs"], *stage.get("metrics", ())):
            path = Path(out if isinstance(out, str) else next(iter(out)))
            assert any(map(path.is_relative_to, OUTPUTS))


def test_the_wheel_ships_what_init_copies():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    assert wheel["targets"]["wheel"] == {
        "packages": ["src/intona"],  # With all its files that git does not ignore.
        "force-include": {name: f"intona/template/{name}" for name in TEMPLATE},
    }


def test_no_script_loads_a_heavy_library_as_it_starts():
    scripts = [str(script) for script in (ROOT / "stages").glob("*.py")]
    code = f"import runpy, sys\nfor s in {scripts}: runpy.run_path(s)\nprint(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"torch", "sklearn", "mlflow", "pandas"}

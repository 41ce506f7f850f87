"""A mistake in a plug-in gives a message with its file and the cause, and no traceback."""

import pytest
from bundled import TINY_ARGUMENTS

from intona.cli import main

HEAD = """import dataclasses, pathlib, numpy as np, intona
from sklearn.svm import SVC
"""
FIT = "lambda task: intona.Fit({}, task.inner[0][1], np.eye(5)[task.labels[task.inner[0][1]]])"
LOAD = "lambda state: lambda data: intona.Output(np.zeros((len(data.clips), 5)))"


def model(fit=FIT, load=LOAD):
    return f"m = intona.Model('own', {fit}, {load}, 'statistics')"


def features(extract, more=""):
    reader = "m = intona.classifier('own', SVC(), 'mine')"
    return f"f = intona.FeatureSet('mine', {extract}{more}); {reader}"


def network(module):
    return f"from torch import nn; m = intona.network('own', lambda columns: {module})"


def settings(field, name="own"):
    declared = f"m = intona.classifier('{name}', lambda s: SVC(), settings=S)"
    return f"@dataclasses.dataclass\nclass S:\n    {field}\n{declared}"


MISTAKES = {
    "def broken(:": r"fails to load: SyntaxError.*line 3",
    "import not_installed": r"line 3, fails to load: ModuleNotFoundError",
    "raise SystemExit('usage')": r"line 3, fails to load: SystemExit: usage",
    "intona.classifier('own', SVC())": r"defines no model or feature set. Assign",
    "m = intona.classifier('svm', SVC())": r"the name 'svm' is taken by Intona",
    "f = intona.FeatureSet('frame32', len)": r"the name 'frame32' is taken",
    "m = intona.classifier('my-svc', SVC())": r"line 3.*'my-svc' cannot be a name",
    "m = intona.classifier('own', SVC(C=-1))": r"fails to fit own: .*'C' parameter of SVC",
    "m = intona.classifier('own', SVC(), 'own.features')": r"'own.features' is missing",
    "m = intona.classifier('own', SVC(), copies=['echo'])": r"Unknown altered copy 'echo'",
    "from sklearn.svm import SVR; m = intona.classifier('own', SVR())": r"neither predict_proba",
    settings("cost: float"): r"settings of own: .*all have defaults",
    settings("where: pathlib.Path = pathlib.Path()"): r"settings of own: .*hold numbers, text",
    settings("cost: int = 1", "split"): r"the section 'split' is taken",
    model(fit="lambda task: 1 / 0"): r"line 3, fails to fit own: ZeroDivisionError",
    model(fit="lambda task: {}"): r"must return an intona.Fit",
    model(fit=FIT.replace("{}", "{'svc': SVC()}")): r"state cannot hold 'svc'",
    model(fit=FIT.replace("eye(5)", "eye(6)")): r"fit own: its scores are shaped \(\d+, 6\)",
    model(load=LOAD.replace("5", "4")): r"predict with own: its scores are shaped \(20, 4\)",
    model(load="lambda state: state['nothing']"): r"line 3, fails to load own: KeyError",
    features("lambda x: x[10**9]"): r"line 3, fails to extract mine: IndexError",
    features("lambda x: None"): r"returns nothing",
    features("lambda x: x[::100]"): r"\.wav: .*shaped \(1, \d+\). It must give \[160\]",
    features("lambda x: [1, 2]", ", ['a']"): r"\.wav: .*shaped \(1, 2\). It must give \[1\]",
    features("lambda x: [np.nan]"): r"\.wav: .*not finite",
    network("nn.Linear(3, 4)"): r"fails to fit own: RuntimeError: .*mat1 and mat2",
    network("nn.Flatten(0)"): r"maps \[2, 128, 35\] to \[8960\]. It must map",
    network("nn.GRU(columns, 4)"): r"batch_first=True",
}


def refusal(here, code, *more):
    (here / "own.py").write_text(HEAD + code)
    arguments = ["--model", "own", "--out", "out", "-Splugins=[own.py]", *TINY_ARGUMENTS, *more]
    with pytest.raises(SystemExit) as stopped:
        main(["evaluate", "demo", *arguments])
    assert str(here / "own.py") in str(stopped.value)
    return stopped


@pytest.mark.parametrize(("code", "cause"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_mistake_is_explained(here, code, cause):
    refusal(here, code).match(cause)


def test_a_mistake_in_a_worker_is_explained(here):
    refusal(here, model(fit="lambda task: [][0]"), "-Srun.workers=2").match("line 3.*IndexError")


def test_a_missing_file_and_two_of_one_name_are_refused(here):
    refusal(here, model(), "-Splugins=[own.py.txt]").match("is not a file")
    (here / "other").mkdir()
    (here / "other" / "own.py").write_text("")
    refusal(here, model(), "-Splugins=[own.py, other/own.py]").match("share a name")


def test_the_model_that_the_mistakes_vary_is_sound(here):
    (here / "own.v2.py").write_text(f"{HEAD}alias = {model()}")
    arguments = ["--model", "own", "--out", "out", "-Splugins=[own.v2.py]", *TINY_ARGUMENTS]
    assert main(["evaluate", "demo", *arguments]) == 0

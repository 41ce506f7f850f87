"""What the names in a corpus's `fold` column say: which parts train, validate and are scored."""

import re
from collections.abc import Collection

from intona.runtime.errors import IntonaError

TRAIN, VALIDATION, TEST = "train", "validation", "test"
_WORDS = {
    TRAIN: "train training trainset trainingset traindata trn tr learn learning entrenamiento "
    "apprentissage treino huấn 训练 训练集",
    VALIDATION: "dev devel develop development devset val vali valid validate validation valset "
    "validset validationset validierung validación 验证 验证集 开发集",
    TEST: "test tests testing testset testdata tst te eval evaluation evalset holdout heldout "
    "prueba teste kiểm 测试 测试集",
}
_ROLE_OF = {word: role for role, words in _WORDS.items() for word in words.split()}


def part_name(name: str) -> str:
    """One spelling for `Test 1`, `test_1` and `TEST1`."""
    return re.sub(r"(?<!\d)[\s_-]+|[\s_-]+(?!\d)", "", name.casefold())


def _roles(name: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    words = [*re.findall(r"[^\W\d_]+", spaced), part_name(name)]
    return {_ROLE_OF[word] for word in words if word in _ROLE_OF}


def roles_of(names: Collection[str], corpus: str) -> dict[str, str] | None:
    """Each name's role, or None if they are plain folds, such as 1 to 5, that take turns."""
    found = {name: _roles(name) for name in sorted(names)}
    if not any(found.values()):
        return None
    roles = {name: min(each) for name, each in found.items() if len(each) == 1}
    numbers = [{re.sub(r"\D", "", n) for n in roles if roles[n] == role} for role in (TRAIN, TEST)]
    # Beside a test part, some corpora call their validation part eval, and others a second test.
    evals = {name for name in roles if "eval" in name.casefold()}
    if VALIDATION not in roles.values() and TEST in {roles[name] for name in roles.keys() - evals}:
        roles = {name: role for name, role in roles.items() if name not in evals}
    if unclear := [name for name in found if name not in roles]:
        cause = f"It is unclear what {', '.join(unclear[:10])} is for"
    elif TRAIN not in roles.values():
        cause = "None is named as the part to train on"
    elif TEST not in roles.values():
        cause = "None is named as the part to score"
    elif len(numbers[0] - {""}) > 1 and numbers[0] == numbers[1]:
        cause = "They look like several splits in one table. Give each a table of its own"
    else:
        return roles
    raise IntonaError(
        f"The fold column of {corpus} has the parts {', '.join(list(found)[:20])}. {cause}. Which "
        "should train, and which be scored? Name them train, dev (optional) and test, or number "
        "them to score each in turn."
    )

"""Everyday training at the Tibetan paper's size: gcn_bilstm on 6,000 three-second clips over five
folds, from a cold cache. The ratio is 30 minutes over the time taken.
"""

import tempfile

from benchmarks.corpora import altered_emodb
from benchmarks.harness import cost, finish, intona


def main():
    table = altered_emodb(6_000)
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["evaluate", table, "--model", "gcn_bilstm", "--protocol", "random"]
        taken = cost(lambda: intona(*arguments, "--out", f"{folder}/out", cache=folder))
    print(f"{taken.seconds / 60:.1f} minutes, {taken.held_gb:.1f} GB")
    finish(30 * 60 / taken.seconds)


if __name__ == "__main__":
    main()

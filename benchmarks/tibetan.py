"""The Tibetan paper's job: gcn_bilstm on 6,000 three-second clips over five folds, from a cold
cache and with the defaults. The ratio is 30 minutes over the time taken.
"""

import tempfile

from benchmarks.corpora import altered_emodb
from benchmarks.harness import finish, intona, seconds


def main():
    table = altered_emodb(6_000)
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["evaluate", table, "--model", "gcn_bilstm", "--protocol", "random"]
        minutes = seconds(lambda: intona(*arguments, "--out", f"{folder}/out", cache=folder)) / 60
    print(f"{minutes:.1f} minutes")
    finish(30 / minutes)


if __name__ == "__main__":
    main()

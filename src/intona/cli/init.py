"""intona init"""

import argparse
from pathlib import Path

from intona.cli.paper_option import add_paper
from intona.config.schema import Config
from intona.runtime.errors import IntonaError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument(
        "--corpus", type=Path, metavar="PATH", help="your table or folder (default: the demo)"
    )
    parser.add_argument(
        "--upgrade", action="store_true", help="move an existing project to this release"
    )
    add_paper(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    import shlex

    from intona.project.scaffold import create_project, upgrade_project

    if args.upgrade:
        if args.corpus or args.target or args.overrides or args.params:
            raise IntonaError("--upgrade keeps the project's own settings. Give nothing with it.")
        upgrade_project(args.folder)
        print("Upgraded the project; `git show` in it lists the changes. Next, run dvc repro.")
        return 0
    create_project(args.folder, config, args.corpus)
    dvc = ".venv/bin/dvc" if (args.folder / ".venv").is_symlink() else "dvc"
    print(f"Made a git and DVC project in {args.folder.absolute()}. Next:\n")
    if not args.folder.samefile("."):
        print(f"  cd {shlex.quote(str(args.folder))}")
    print(f"  {dvc} repro")
    print("  git add dvc.lock metrics && git commit -m 'Record the first results'\n")
    if not args.corpus:
        print("For your own recordings, set corpora to [mine] and corpus.mine.path in params.yaml.")
    print("The report will be results/report/report.html. params.yaml holds every setting.")
    return 0

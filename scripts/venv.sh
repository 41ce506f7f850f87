#!/bin/sh
# Creates .venv if there is none, and checks its Python. The argument is make's PYTHON, if set.
# Otherwise the choice is the version in .python-version: the latest for which ONNX Runtime and
# parselmouth have wheels.
set -eu

wanted=$(cat .python-version)
stop() { echo "$*" >&2; exit 1; }
version() { "$@" -c 'import sys; print(*sys.version_info[:2], sep=".")'; }

create_with_uv() {
    echo "No working python$wanted is on the PATH, so uv is asked for one." >&2
    PATH=$PATH:$PWD/.venv-uv/bin
    if ! command -v uv >/dev/null; then
        # Outside this folder, where pyenv would look for the Python of .python-version.
        (here=$PWD && cd / && python3 -m venv "$here/.venv-uv") \
            && .venv-uv/bin/pip install --quiet --disable-pip-version-check uv \
            || stop "Could not install uv, which takes python3 with venv, and a network." \
                "Mend that, install uv yourself, or name an interpreter: make PYTHON=/path/to/python$wanted"
    fi
    uv venv --quiet --no-project --seed --python "$wanted" .venv && return
    rm -rf .venv/bin
    stop "uv could not get Python $wanted. Install it, and run make again."
}

if [ ! -d .venv/bin ]; then
    if [ $# -gt 0 ]; then
        "$@" -m venv .venv
    elif "python$wanted" -c 'import ensurepip' 2>/dev/null; then  # A pyenv shim may exist, yet fail.
        "python$wanted" -m venv .venv
    else
        create_with_uv
    fi
fi

again="Remove .venv, and run make again"
.venv/bin/python -c 'import pip' 2>/dev/null || stop ".venv has no working Python with pip. $again."
[ $# -eq 0 ] || wanted=$(version "$@")
found=$(version .venv/bin/python)
[ "$found" = "$wanted" ] || stop ".venv has Python $found, and not $wanted. $again."

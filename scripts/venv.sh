#!/bin/sh
# Creates .venv if there is none, and checks its Python. The argument is make's PYTHON, if set.
# Otherwise the choice is Python 3.11, the last for which DGL 1.1 has wheels.
set -eu

stop() { echo "$*" >&2; exit 1; }
minor() { "$@" -c 'import sys; print(sys.version_info.minor)'; }

create_with_uv() {
    echo "No working python3.11 is on the PATH, so uv is asked for one." >&2
    PATH=$PATH:$PWD/.venv-uv/bin
    if ! command -v uv >/dev/null; then
        python3 -m venv .venv-uv \
            && .venv-uv/bin/pip install --quiet --disable-pip-version-check uv \
            || stop "Could not install uv, which takes python3 with venv, and a network." \
                "Mend that, install uv yourself, or name an interpreter: make PYTHON=/path/to/python3.11"
    fi
    uv venv --quiet --no-project --seed --python 3.11 .venv && return
    rm -rf .venv/bin
    [ "$(minor python3 || echo 0)" -ge 11 ] \
        || stop "uv could not get Python 3.11. Install it, and run make again."
    echo "uv could not get Python 3.11, so python3 is used." >&2
    python3 -m venv .venv
}

if [ ! -d .venv/bin ]; then
    if [ $# -gt 0 ]; then
        "$@" -m venv .venv
    elif python3.11 -c 'import ensurepip' 2>/dev/null; then  # A pyenv shim may exist, yet fail.
        python3.11 -m venv .venv
    else
        create_with_uv
    fi
fi

again="Remove .venv, and run make again"
.venv/bin/python -c 'import pip' 2>/dev/null || stop ".venv has no working Python with pip. $again."
found=$(minor .venv/bin/python)
if [ $# -gt 0 ] && [ "$(minor "$@")" != "$found" ]; then
    stop ".venv has Python 3.$found, which is not the version of PYTHON=$*. $again."
elif [ "$found" -lt 11 ]; then
    stop ".venv has Python 3.$found, and Intona needs 3.11 or later. $again with one of those."
elif [ "$found" -gt 11 ]; then
    echo "warning: .venv has Python 3.$found, so the graph models cannot train: 'make run' leaves" \
        "them out, and their tests skip. To have them, install Python 3.11 or let uv download it." \
        "$again." >&2
fi

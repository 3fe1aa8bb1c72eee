# A pytest that was pinned years ago may not start on today's Python. This moves as little as it can.
compgen -G "$VIRTUAL_ENV/lib/*/site-packages/pytest-[89].*" && exit
starts() { (cd /tmp && python -m pytest --version); }
starts && exit
pinned=$(python -c 'from importlib.metadata import version; print(version("pytest"))') || exit 0
python -m pip install --upgrade --upgrade-strategy eager pytest==$pinned
starts || python -m pip install --upgrade pytest
echo revived

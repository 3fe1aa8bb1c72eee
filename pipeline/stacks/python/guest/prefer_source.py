"""Usage: VENV/bin/python prefer_source.py ROOT...

Makes this environment import the repository's code from /workspace, never from a copy that setup installed.
"""

import glob
import json
import subprocess
import sys
import sysconfig
from urllib.parse import unquote


def main(*roots: str) -> None:
    packages = sysconfig.get_path("purelib")
    for record in glob.glob(f"{packages}/*.dist-info/direct_url.json"):
        with open(record) as file:
            origin = json.load(file)
        source = unquote(origin["url"])[len("file://") :]
        copied = "dir_info" in origin and not origin["dir_info"].get("editable")
        if copied and f"{source}/".startswith("/workspace/"):
            subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "-e", source], check=True)
    # Just ahead of site-packages, so that the standard library still comes first.
    line = f"import sys; i = sys.path.index({packages!a}); sys.path[i:i] = {list(roots)!a}\n"
    with open(f"{packages}/_workspace_first.pth", "w") as file:
        file.write(line)


if __name__ == "__main__":
    main(*sys.argv[1:])

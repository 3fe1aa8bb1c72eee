"""Usage: make_venv.py FOLDER [--pip] [--system-site-packages]

`python -m venv` spends seconds having pip install and compile itself. Copying it takes a tenth of that.
"""

import glob
import os
import shutil
import site
import sys
import sysconfig
import venv
import zipfile


def main(folder: str, *options: str) -> None:
    venv.create(folder, symlinks=True, system_site_packages="--system-site-packages" in options)
    if "--pip" not in options:
        return
    packages = glob.glob(f"{folder}/lib/*/site-packages")[0]
    if not (copy_pip(packages) or unpack("pip", packages)):
        sys.exit("this Python has no pip; install python3-venv, or set `image`")
    if sys.version_info < (3, 12):
        unpack("setuptools", packages)
    for name in ("pip", "pip3"):
        with open(f"{folder}/bin/{name}", "w") as script:
            script.write(f'#!/bin/sh\nexec {folder}/bin/python -m pip "$@"\n')
        os.chmod(script.name, 0o755)


def copy_pip(packages: str) -> bool:
    for place in site.getsitepackages():
        # Some distributions strip out the libraries that pip carries, or its list of files.
        records = glob.glob(f"{place}/pip-*.dist-info/RECORD")
        if len(records) == 1 and os.path.isdir(f"{place}/pip/_vendor/urllib3"):
            for part in (f"{place}/pip", os.path.dirname(records[0])):
                shutil.copytree(part, f"{packages}/{os.path.basename(part)}")
            return True
    return False


def unpack(name: str, packages: str) -> bool:
    bundled = os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    for place in (bundled, sysconfig.get_config_var("WHEEL_PKG_DIR"), "/usr/share/python-wheels"):
        if wheels := glob.glob(f"{place}/{name}-*.whl"):
            with zipfile.ZipFile(max(wheels)) as archive:
                archive.extractall(packages)
            return True
    return False


if __name__ == "__main__":
    main(*sys.argv[1:])

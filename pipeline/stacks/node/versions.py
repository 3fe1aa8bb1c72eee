"""Node and Bun as toolchains, and where a package says which versions it needs."""

import re

from pipeline.environment.detection.folder import Folder, at, string
from pipeline.environment.toolchains.stated import path_of
from pipeline.environment.toolchains.tool import Tool, Toolchain, Wish

_CODE_NAMES = "argon boron carbon dubnium erbium fermium gallium hydrogen iron jod krypton"
_LONG_TERM = {name: str(4 + 2 * number) for number, name in enumerate(_CODE_NAMES.split())}


def _in_numbers(text: str) -> str:
    if text in ("lts", "lts/*"):
        return " || ".join(list(_LONG_TERM.values())[-3:])
    return "*" if text == "node" else _LONG_TERM.get(re.sub(r"^lts[/-]", "", text), text)


def _headers(node: Toolchain) -> dict[str, str]:
    """Or node-gyp would download them."""
    return {"npm_config_nodedir": node.home}


NODE = Tool(
    name="node",
    title="Node",
    package="nodejs",
    programs=("node", "npm", "npx", "pnpm", "yarn"),
    usual=(22,),
    variables=_headers,
    version_files=(".nvmrc", ".node-version"),
    aliases=("nodejs",),
    in_numbers=_in_numbers,
)
BUN = Tool(name="bun", title="Bun", package="bun", programs=("bun", "bunx"), version_files=(".bun-version",))


def stated_versions(folder: Folder) -> list[Wish]:
    """A package's own word, then that of the folders above, where its workspace's root is."""
    wishes = []
    for one in (folder, *folder.parents()):
        package, file = one.json("package.json"), path_of(one, "package.json")
        manager, _, pinned = string(package, "packageManager").partition("@")
        runtimes = at(package, "devEngines", "runtime")
        if manager == "pnpm" and pinned.startswith("11."):  # 12 is a native program
            wishes.append(Wish("node", ">=22.13", f"pnpm 11 in {file}'s packageManager", "limit"))
        for name in "node", "bun":
            wishes.append(Wish(name, string(package, "volta", name), f"{file}'s volta"))
            wishes.append(Wish(name, pinned if manager == name else "", f"{file}'s packageManager"))
            for runtime in runtimes if isinstance(runtimes, list) else [runtimes]:
                if string(runtime, "name") == name:
                    wishes.append(Wish(name, string(runtime, "version"), f"{file}'s devEngines"))
            wishes.append(Wish(name, string(package, "engines", name), f"{file}'s engines"))
    return wishes

"""A program that lists or installs conda packages: a request on standard input, the answer on output.

It runs apart from the worker, since solving takes some 200 MB that a long-lived process would never return.
"""

import asyncio
import json
import os
import sys
import threading
from fnmatch import fnmatchcase
from typing import Any

import rattler
from rattler.networking.middleware import AddHeadersMiddleware, RetryMiddleware

_IDLE_SECONDS = 600


async def _answer(request: dict[str, Any]) -> list[str]:
    login = AddHeadersMiddleware(lambda host, _: request["headers"] if host == request["host"] else None)
    client = rattler.Client([RetryMiddleware(2), login], timeout=_IDLE_SECONDS)
    gateway = rattler.Gateway(cache_dir=request["index"], client=client)
    channels, packages = [request["channel"]], request["packages"]
    platforms = [rattler.Subdir.current(), rattler.Subdir("noarch")]
    if "version" not in request:
        found = await gateway.query(
            channels, platforms, packages, recursive=False, channel_relations="disabled"
        )
        return sorted({str(record.version) for records in found for record in records})

    guest = {"__unix": "0", "__linux": "5.11", "__glibc": request["glibc"]}
    records = await rattler.solve(
        channels,
        [f"{package} =={request['version']}" for package in packages],
        gateway=gateway,
        platforms=platforms,
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in guest.items()
        ],
        channel_relations="disabled",
    )
    records = _needed(records, packages, request["without"])
    if unhashed := [record.file_name for record in records if not record.sha256]:
        raise ValueError(f"its index gives no SHA-256 for {unhashed[0]}")
    await rattler.install(
        records,
        target_prefix=request["folder"],
        alternative_target_prefix=request["place"],
        cache_dir=request["downloads"],
        client=client,
        execute_link_scripts=False,
        show_progress=False,
    )
    return [record.file_name for record in records]


def _needed(
    records: list[rattler.RepoDataRecord], packages: list[str], without: list[str]
) -> list[rattler.RepoDataRecord]:
    by_name = {record.name.normalized: record for record in records}
    names = list(packages)
    for name in names:
        for dependency in by_name[name].depends:
            other = rattler.MatchSpec(dependency).name.normalized
            if other in by_name and other not in names and not any(fnmatchcase(other, p) for p in without):
                names.append(other)
    return [by_name[name] for name in names]


def _end_with_the_worker() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    answer: dict[str, object]
    try:
        answer = {"result": asyncio.run(_answer(request))}
    except Exception as error:  # rattler's errors share no base
        answer = {"error": str(error) or type(error).__name__}
    print(json.dumps(answer), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()

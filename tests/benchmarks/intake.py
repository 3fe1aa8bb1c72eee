"""Webhook intake with 50 connections, against an endpoint that only verifies and commits."""

import asyncio
import hmac
import itertools
import json
import multiprocessing
import socket
import sqlite3
import tempfile
import time
from pathlib import Path
from statistics import median

import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.fakes.model import bash
from tests.world import DONE, FIX, World, wait_for

CONNECTIONS, EVENTS, ROUNDS = 50, 1000, 3
_numbers = itertools.count(10_000)


def sign(secret, body):
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


def serve_bare(listener, file, secret):
    database = sqlite3.connect(file, isolation_level=None)
    database.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE events (id PRIMARY KEY, body)"
    )

    async def endpoint(request):
        body = await request.body()
        if not hmac.compare_digest(sign(secret, body), request.headers["x-hub-signature-256"]):
            return Response(status_code=401)
        database.execute("INSERT INTO events VALUES (?, ?)", (request.headers["x-github-delivery"], body))
        return Response(status_code=202)

    app = Starlette(routes=[Route("/webhooks/github", endpoint, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


def requests(payload, secret):
    """Each is a new event that is stored with a job, which the embedded worker does meanwhile."""
    for number in itertools.islice(_numbers, EVENTS):
        body = json.dumps(payload | {"issue": payload["issue"] | {"number": number, "id": number}}).encode()
        head = (
            f"POST /webhooks/github HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n"
            f"X-GitHub-Event: issues\r\nX-GitHub-Delivery: {number}\r\n"
            f"X-Hub-Signature-256: {sign(secret, body)}\r\n\r\n"
        )
        yield head.encode() + body


async def rate(port, waiting):
    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while waiting:
            writer.write(waiting.pop())
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 202"), head
            await reader.readexactly(int(head.split(b"content-length: ")[1].split(b"\r")[0]))
        writer.close()

    began = time.perf_counter()
    await asyncio.wait_for(asyncio.gather(*(connection() for _ in range(CONNECTIONS))), 300)
    return EVENTS / (time.perf_counter() - began)


def compare(world, bare_port, payload):
    rows = []
    for _ in range(ROUNDS):
        ports = (bare_port, world.port)
        rows.append(
            [asyncio.run(rate(port, list(requests(payload, world.hub.app.webhook_secret)))) for port in ports]
        )
        wait_for(lambda: not world.store.jobs.backlog().get("delivery"), "the backlog to be worked off")
    bare, ours = map(median, zip(*rows, strict=True))
    return f"{ours:.0f} a second, {ours / bare:.2f} of the bare endpoint's rate (target 0.9)"


def main():
    with (
        tempfile.TemporaryDirectory() as name,
        World(Path(name)) as world,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        arguments = (listener, Path(name, "bare.db"), world.hub.app.webhook_secret)
        (
            bare := multiprocessing.get_context("fork").Process(
                target=serve_bare, args=arguments, daemon=True
            )
        ).start()
        repository = world.start().repository()
        repository.open_issue("An issue", "Some words. " * 100).close()
        payload, port = world.hub.deliveries.last("issues.closed").payload, listener.getsockname()[1]
        world.settle()
        print("idle:", compare(world, port, payload))

        testing = [
            bash(f"echo {step}; for n in $(seq 20); do python3 -m unittest; sleep 1; done")
            for step in range(30)
        ]
        for _ in range(2):
            world.labelled_issue(*testing, FIX, DONE, settle=False)
        wait_for(lambda: world.store.runs.counts()["fixing"] == 2)
        print("with two runs executing:", compare(world, port, payload))
        assert world.store.runs.counts()["fixing"] == 2
        closed = sum(
            each.event == "issues.closed" and each.state != "pending"
            for each in world.store.deliveries.recent(10**6)
        )
        print(f"lost: {2 * ROUNDS * EVENTS + 1 - closed} of {2 * ROUNDS * EVENTS}")
        bare.kill()

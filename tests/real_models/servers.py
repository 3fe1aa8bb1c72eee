"""A real Ollama and a real llama.cpp on loopback, with a model of 135 million parameters.

The model cannot write code or choose a tool. With `drilled`, the chat template ends on a few examples of one
call, which it copies, so that Ollama's own parser has a call to find and to stream.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.world import free_port, wait_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = (
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
)
CACHE = Path(os.environ.get("REAL_MODELS") or Path(sys.prefix) / "real-models")

_CALL = '<tool_call>\n{"name": "bash", "arguments": {"command": "echo drilled"}}\n</tool_call>'
_AGAIN = "<|im_start|>user\nAgain.<|im_end|>\n"
DRILL = f"{_AGAIN}<|im_start|>assistant\n{_CALL}<|im_end|>\n" * 4 + _AGAIN
OLLAMA_TEMPLATE = """{{- if .Tools }}<|im_start|>system
{{ range .Tools }}{{ .Function }}
{{ end }}<|im_end|>
{{ end }}{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ end }}DRILL<|im_start|>assistant
"""
LLAMA_TEMPLATE = """{% if tools %}<|im_start|>system
{% for tool in tools %}{{ tool.function | tojson }}
{% endfor %}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def program(package, name):
    """Each in a prefix of its own: Ollama crashes on llama.cpp's copy of their shared library."""
    path = CACHE / package / "bin" / name
    if not path.exists():
        assert shutil.which("micromamba"), "Install micromamba, which fetches the servers from conda-forge."
        create = ["micromamba", "create", "-qy", "-p", CACHE / package, "-c", "conda-forge"]
        subprocess.run([*create, f"{package}=*=cpu*"], check=True)
    return path


def weights():
    folder = CACHE / "smol"
    if not (folder / "model.safetensors").exists():
        uv = [
            Path(sys.executable).with_name("uv"),
            "tool",
            "run",
            "--native-tls",
            "--from",
            "huggingface_hub",
        ]
        subprocess.run([*uv, "hf", "download", MODEL, *FILES, "--local-dir", folder], check=True)
    return folder


@contextmanager
def _serving(command, env, ready):
    def answers():
        assert server.poll() is None, f"It stopped; see {log.name}"
        try:
            return httpx.get(ready, trust_env=False).is_success
        except httpx.TransportError:
            return False

    with (CACHE / f"{command[0].name}.log").open("w") as log:
        server = subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log)
    try:
        wait_for(answers, command[0].name)
        yield
    finally:
        server.terminate()
        server.wait(60)


def _manifest(name):
    return next(CACHE.glob(f"store/manifests/*/*/{name}/latest"), None)


@contextmanager
def ollama(context, *, drilled=False):
    """Yields the environment that points Fixbox at it."""
    binary, host, name = (
        program("ollama", "ollama"),
        f"127.0.0.1:{free_port()}",
        "drilled" if drilled else "smol",
    )
    env = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(context)}
    env |= {"OLLAMA_MODELS": str(CACHE / "store"), "HOME": str(CACHE), "OLLAMA_FLASH_ATTENTION": "0"}
    with _serving([binary, "serve"], env, f"http://{host}/api/ps"):
        if not _manifest(name):
            template = OLLAMA_TEMPLATE.replace("DRILL", DRILL * drilled)
            parameters = "PARAMETER stop <|im_end|>\nPARAMETER top_k 1\nPARAMETER num_thread 1\n"
            (CACHE / "Modelfile").write_text(f'FROM {weights()}\nTEMPLATE """{template}"""\n{parameters}')
            create = [binary, "create", name, "-q", "q8_0", "-f", CACHE / "Modelfile"]
            subprocess.run(create, env=os.environ | env, check=True, capture_output=True)
        yield _pointing_at(name, host)


@contextmanager
def llama_cpp(context):
    if not _manifest("smol"):
        with ollama(context):  # it converts the weights
            pass
    digest = json.loads(_manifest("smol").read_text())["layers"][0]["digest"]
    port, template = free_port(), CACHE / "template.jinja"
    template.write_text(LLAMA_TEMPLATE)
    command = [program("llama.cpp", "llama-server"), "-m", CACHE / "store/blobs" / digest.replace(":", "-")]
    command += f"--host 127.0.0.1 --port {port} -c {context} -t 1 -np 1 --temp 0 -fa off --jinja".split()
    command += ["--chat-template-file", template]
    with _serving(command, {}, f"http://127.0.0.1:{port}/health"):
        yield _pointing_at("smol", f"127.0.0.1:{port}")


def _pointing_at(name, host):
    settings = {
        "NAME": f"openai:{name}",
        "URL": f"http://{host}/v1",
        "REPLY_TOKENS": "60",
        "TIMEOUT_SECONDS": "1500",
    }
    return {f"FIXBOX_MODEL__{key}": value for key, value in settings.items()}

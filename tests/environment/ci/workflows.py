"""Small projects, and the parts of a workflow."""

import json

FILE = ".github/workflows/ci.yml"
PYTHON = {
    "requirements.txt": "pytest\n-r deps/base.txt\n",
    "deps/base.txt": "psycopg\nredis\n",
    "test_a.py": "def test_a(): pass",
    ".env.example": "",
}
SCRIPTS = {"test": "jest", "lint": "eslint src && tsc", "style": "prettier -c .", "generate": "node g.js"}
NODE = {"package.json": json.dumps({"scripts": SCRIPTS, "devDependencies": {"jest": "1"}})}
LIBRARY = PYTHON | {
    "requirements.txt": "pytest\n",
    "pyproject.toml": '[project]\nname = "a"\noptional-dependencies = {pg = ["psycopg"]}',
}
GO = {"go.mod": "module a\n", "a_test.go": ""}
RUST = {"Cargo.toml": "[package]\n", "src/lib.rs": ""}
POSTGRES = {"image": "postgres:16-alpine", "ports": ["5432:5432"]}


def job(*steps, **rest):
    return {"steps": [{"run": step} if isinstance(step, str) else step for step in steps], **rest}


def sets_up(tool, version):
    return {"uses": f"actions/setup-{tool}@v4", "with": {f"{tool}-version": version}}

"""The real bare repository behind a fake one."""

import os
import subprocess
import time

GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "GitHub" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "noreply@github.example" for who in ("AUTHOR", "COMMITTER")},
}

CONFIG = """
[http]
receivepack = true
[receive]
hideRefs = refs/pull
fsckObjects = true
autogc = false
shallowUpdate = false
[uploadpack]
allowReachableSHA1InWant = true
allowFilter = true
[gc]
auto = 0
"""

PRE_RECEIVE = r"""#!/bin/sh
while read -r old new ref; do
  case " $PROTECTED " in *" $ref "*)
    echo "error: GH006: Protected branch update failed for $ref." >&2; exit 1 ;;
  esac
  [ -z "$REFUSE_UNSIGNED" ] || { echo "error: GH013: Commits must have verified signatures." >&2; exit 1; }
  [ -n "$REFUSE_WORKFLOWS" ] || continue
  if [ -n "$WORKFLOW_CHECK_TIMES_OUT" ]; then
    echo 'Unable to determine if workflow can be created or updated due to timeout;' \
      '`workflows` scope may be required.' >&2
    exit 1
  fi
  case $new in *[!0]*) ;; *) continue ;; esac
  # A workflow file passes only if some branch has that very file now.
  known=$(for tip in $(git rev-parse --branches); do git ls-tree -r "$tip" -- .github/workflows; done)
  file=$(git ls-tree -r "$new" -- .github/workflows | grep -vxF -e "$known" | cut -f2 | grep -m1 .) ||
    file=$(git log --format= --name-only --diff-filter=D $new --not --all -- .github/workflows | grep .) ||
    continue
  echo "refusing to allow $REFUSE_WORKFLOWS to create or update workflow \`$file\`" \
    "without \`workflows\` permission" >&2
  exit 1
done
"""


class Bare:
    def __init__(self, path, default_branch):
        self.path = path
        (path / "hooks").mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--template=", "--initial-branch", default_branch)
        with (path / "config").open("a") as config:
            config.write(CONFIG)
        (path / "hooks/pre-receive").write_text(PRE_RECEIVE)
        (path / "hooks/pre-receive").chmod(0o755)

    def run(self, *args, stdin=b"", env=None):
        command = ["git", "--git-dir", str(self.path), *map(str, args)]
        return subprocess.run(
            command, input=stdin, capture_output=True, env=GIT_ENV | (env or {}), cwd=self.path
        )

    def git(self, *args, stdin=b"", env=None):
        result = self.run(*args, stdin=stdin, env=env)
        assert result.returncode == 0, f"git {args}: {result.stderr.decode()}"
        return result.stdout.decode(errors="replace").strip()

    def branches(self):
        lines = self.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(line.split(" ") for line in lines.split("\n") if line)

    def has(self, sha):
        return self.run("cat-file", "-e", f"{sha}^{{commit}}").returncode == 0

    def commit(self, branch, parent, files, author, message):
        """A file's content is text or bytes, or None to delete it."""

        def data(content):
            content = content.encode() if isinstance(content, str) else content
            return b"data %d\n%s\n" % (len(content), content)

        stream = f"commit refs/heads/{branch}\n".encode()
        stream += f"committer {author} <{author}@example.com> {int(time.time())} +0000\n".encode()
        stream += data(f"{message}\n") + (f"from {parent}\n".encode() if parent else b"")
        for name, content in files.items():
            if content is None:
                stream += f"D {name}\n".encode()
            else:
                stream += f"M 100644 inline {name}\n".encode() + data(content)
        self.git("fast-import", "--quiet", "--force", stdin=stream)

    def merged_tree(self, base, head):
        """None on a conflict."""
        result = self.run("merge-tree", "--write-tree", base, head)
        return result.stdout.split()[0].decode() if result.returncode == 0 else None

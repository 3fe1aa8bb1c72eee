"""Which commits of a person's own repository `fixbox verify` compares."""

from dataclasses import dataclass

from pipeline.errors import UsageError
from pipeline.git.local import LocalRepository
from pipeline.git.names import spelled

_USUAL_NAMES = ("main", "master", "trunk", "develop")
_DEEPEN = "run `git fetch --unshallow`, or give the checkout step `fetch-depth: 0`"


@dataclass(frozen=True)
class CommitRange:
    target: str
    """The base as a person would name it."""
    tip: str
    merge_base: str
    head: str
    subject: str
    """The first line of the head's message."""


def find_range(repository: LocalRepository, base: str | None, head: str) -> CommitRange:
    commit = _commit(repository, head, "--head")
    raw, _, message = (repository.ask("cat-file", "commit", commit) or "").partition("\n\n")
    tips = {base: _commit(repository, base, "--base")} if base is not None else _default_tips(repository)
    # A shallow clone hides a commit's parents from `merge-base`, even where it holds them.
    shared = {
        name: tip if f"\nparent {tip}\n" in raw else repository.ask("merge-base", tip, commit)
        for name, tip in tips.items()
    }
    if not any(shared.values()):
        remedy = f": this clone is shallow, so {_DEEPEN}" if _is_shallow(repository) else "; check `--base`"
        raise UsageError(f"{head} and {next(iter(tips))} have no commit in common{remedy}.")
    behind = [(name, found) for name, found in shared.items() if found and found != commit]
    if not behind:
        remedy = "commit your changes first" if repository.has_uncommitted_work() else "check out your branch"
        raise UsageError(
            f"{head} has no commit that {next(iter(tips))} lacks, so there is nothing to verify; {remedy}, "
            "or name an earlier base, such as `--base HEAD~1`."
        )
    # Of a branch and its remote copy, either may be out of date. The nearer leaves only the head's own work.
    target, merge_base = behind[0]
    for name, found in behind[1:]:
        if found != merge_base and repository.ask("merge-base", found, merge_base) == merge_base:
            target, merge_base = name, found
    return CommitRange(spelled(target), tips[target], merge_base, commit, spelled(message.partition("\n")[0]))


def _commit(repository: LocalRepository, revision: str, option: str) -> str:
    # A build's checkout has no local branch but its own.
    names = [revision] if revision == "HEAD" else [f"refs/heads/{revision}", revision, f"origin/{revision}"]
    for name in names:
        if found := repository.ask("rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}"):
            return found
    if not repository.ask("rev-list", "--all", "--max-count=1"):
        raise UsageError(f"{repository.path} has no commits; commit your code first.")
    remedy = f"this clone is shallow, so {_DEEPEN}" if _is_shallow(repository) else f"check `{option}`"
    raise UsageError(f"{repository.path} has no branch or commit {revision!r}; {remedy}.")


def _default_tips(repository: LocalRepository) -> dict[str, str]:
    """The default branch's commit, in each remote and here."""
    fields = "--format=%(refname) %(objectname) %(symref:lstrip=3)"
    listing = repository.ask("for-each-ref", fields, "refs/heads", "refs/remotes") or ""
    refs = {
        ref: (sha, named) for ref, sha, named in (line.split(" ") for line in listing.split("\n") if line)
    }
    found = {ref.split("/")[2] for ref in refs if ref.startswith("refs/remotes/")}
    remotes = sorted(found & {"origin", "upstream"} or found)
    stated = [refs[ref][1] for remote in remotes if (ref := f"refs/remotes/{remote}/HEAD") in refs]
    for name in (*stated, *_USUAL_NAMES):
        copies = {f"{remote}/{name}": f"refs/remotes/{remote}/{name}" for remote in remotes}
        copies[name] = f"refs/heads/{name}"
        if tips := {short: refs[ref][0] for short, ref in copies.items() if ref in refs}:
            return tips
    if _is_shallow(repository):
        raise UsageError(
            f"{repository.path} is a shallow clone without its default branch; fetch that with its history "
            "(give the checkout step `fetch-depth: 0`), or name a commit that is here with `--base`."
        )
    raise UsageError(f"Nothing says which branch of {repository.path} is the default; name it with `--base`.")


def _is_shallow(repository: LocalRepository) -> bool:
    return repository.ask("rev-parse", "--is-shallow-repository") == "true"

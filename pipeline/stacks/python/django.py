"""Django's sites, settings and test scripts, and what it needs made before its tests run."""

import posixpath
import re
import shlex

from pipeline.environment.detection.folder import Folder

_SETTINGS = r".*(settings|config|conf)[^/]*(/[^/]+)?\.py"
_SETTINGS_MODULE = re.compile(r"""DJANGO_SETTINGS_MODULE['"](?:\] *=|,)\s*['"]([\w.]+)['"]""")
_TEST_SETTINGS = r"(tests?/([^/]+/)?(test_?)?settings|[^/]+/tests/settings|test_settings)\.py"
_EXAMPLE = re.compile(
    r"(.*/)?(\w*(?:local|settings)\w*)(?:\.py\.(?:example|sample|dist|template)|\.example\.py)"
)


def sites_in(folder: Folder) -> list[str]:
    """The folders that have manage.py: this one, or else those one below."""
    scripts = folder.matching(r"manage\.py") or folder.matching(
        r"(?!(docs?|examples?|demo)/)[^/]+/manage\.py"
    )
    return [posixpath.dirname(path) or "." for path in scripts if "django" in folder.text(path)]


def library_test(folder: Folder, tests: str) -> str | None:
    """A reusable app has no site. It has a script that starts Django's runner, or settings for its tests."""
    for path in folder.matching(r"(tests?/)?run_?tests\.py"):
        script = folder.text(path)
        if (
            re.search(r"execute_from_command_line|get_runner|DiscoverRunner", script)
            and "pytest" not in script
        ):
            return f"python {path}"
    return "python -m django test" if "django.test" in tests and settings_module(folder, None) else None


def settings_module(folder: Folder, site: str | None) -> str | None:
    if site:
        named = _SETTINGS_MODULE.search(folder.text(posixpath.normpath(f"{site}/manage.py")))
        return named[1] if named else None
    paths = [path for path in folder.matching(_TEST_SETTINGS) if "INSTALLED_APPS" in folder.sample([path])]
    return paths[0].removesuffix(".py").replace("/", ".") if len(paths) == 1 else None


def preparation(folder: Folder, site: str | None, tests: str) -> list[str]:
    """Only production may need a step. If the tests do and it fails, they say so themselves."""
    if site is None:
        return []
    settings = folder.sample(folder.matching(_SETTINGS))
    commands = []
    # Django's test client asks for a language by header, and other tests through `translation`.
    translates = re.search(r"(?i)translation\b|accept.language|LANGUAGE_CODE", tests)
    if translates and folder.matching(r".*/django\.po") and not folder.matching(r".*/django\.mo"):
        commands.append("compilemessages --verbosity 0")
    # With hashed names for static files, no page that uses one renders until they are collected.
    if re.search(r"Manifest\w*Storage", settings):
        commands.append("collectstatic --noinput --verbosity 0")
    there = "" if site == "." else f"cd {shlex.quote(site)} && "
    return _local_settings(folder, settings) + [
        f"({there}python manage.py {one} || true)" for one in commands
    ]


def _local_settings(folder: Folder, settings: str) -> list[str]:
    """Copies the example of a module that the settings cannot do without."""
    steps = []
    for path in folder.matching(_EXAMPLE.pattern):
        place, module = _EXAMPLE.findall(path)[0]
        target = f"./{place}{module}.py"
        needed = module == "settings" or re.search(rf"(?m)^from [\w.]*\b{module} import", settings)
        if needed and target[2:] not in folder.entries:
            steps.append(shlex.join(["cp", f"./{path}", target]))
    return steps

"""Reads Maven's XML files, and the versions that a build asks for."""

import posixpath
import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from pipeline.environment.detection.folder import Folder

_MAX_MODULES = 200
_TEST_PLUGINS = ("maven-surefire-plugin", "maven-failsafe-plugin")
_DEPENDENCIES = ("parent", "dependency", "plugin", "extension", "repository", "pluginRepository", "path")


def parse_xml(text: str) -> Element:
    """Without namespaces. A malformed file reads as empty; Maven will explain it."""
    try:
        root: Element = fromstring(text.strip())
    except (ParseError, ValueError):
        return Element("")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def text_at(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def java_releases(folder: Folder) -> list[str]:
    """What the POM and its modules compile for, as they write it."""
    poms = list(with_modules(folder).values())
    keys = ("release", "source", "target", "testRelease", "testSource", "testTarget")
    names = (*(f"maven.compiler.{key}" for key in keys), "java.version", "kotlin.compiler.jvmTarget")
    found = [text_at(pom, f"properties/{name}") for pom in poms for name in names]
    for plugin in (plugin for pom in poms for plugin in pom.iterfind("build//plugin")):
        if text_at(plugin, "artifactId") == "maven-compiler-plugin":
            found += [text_at(plugin, f"configuration/{key}") for key in keys]
    return [_filled(one, poms) for one in found]


def version_range(folder: Folder, path: str, bare: str = ">=") -> str:
    """A range in Maven's spelling, as in `[17,22)`. `bare` goes before a version that stands alone."""
    pom = parse_xml(folder.text("pom.xml"))
    written = _filled(text_at(pom, path), [pom])
    if span := re.fullmatch(r"([\[(])([\d.]*), ?([\d.]*)([\])])", written):
        low = span[2] and (">=" if span[1] == "[" else ">") + span[2]
        high = span[3] and ("<=" if span[4] == "]" else "<") + span[3]
        return f"{low} {high}".strip()
    return bare + written if re.fullmatch(r"[\d.]+", written) else ""


def repositories(text: str) -> list[str]:
    """Those that the POM adds for releases."""
    pom = parse_xml(text)
    added = [*pom.iterfind("repositories/*"), *pom.iterfind("pluginRepositories/*")]
    wanted = [
        one
        for one in added
        if text_at(one, "releases/enabled") != "false" and text_at(one, "id") != "central"
    ]
    return list(dict.fromkeys(url for one in wanted if (url := text_at(one, "url")).startswith("http")))


def dependencies(text: str) -> object:
    """What decides the downloads: coordinates, addresses, and the properties that they use."""
    pom = parse_xml(text)
    if not pom.tag:
        return text.strip()
    keys = ("groupId", "artifactId", "version", "classifier", "type", "url")
    found = [(one.tag, [text_at(one, key) for key in keys]) for one in pom.iter() if one.tag in _DEPENDENCIES]
    # A parent elsewhere, or a module, may use any property.
    properties = [(one.tag, (one.text or "").strip()) for one in pom.iterfind(".//properties/*")]
    versions = [pair for pair in properties if re.search(r"\d", pair[1]) or "version" in pair[0].lower()]
    return sorted(found), sorted(versions), sorted(text_at(one, ".") for one in pom.iterfind(".//module"))


def test_settings(text: str) -> object:
    pom = parse_xml(text)
    plugins = [one for one in pom.iterfind(".//plugin") if text_at(one, "artifactId") in _TEST_PLUGINS]
    parts = [part for plugin in plugins for part in plugin if part.tag in ("configuration", "executions")]
    parts += [
        one
        for one in pom.iterfind(".//properties/*")
        if re.search(r"(?i)skip.*test|test.*(skip|ignore)", one.tag)
    ]
    parts += [
        one for one in pom.iterfind(".//properties/*") if one.tag in ("test", "groups", "excludedGroups")
    ]
    parts += pom.iterfind(".//testSourceDirectory")
    return [(one.tag, (one.text or "").strip()) for part in parts for one in part.iter()] or None


def with_modules(folder: Folder) -> dict[str, Element]:
    """By the start of their files' paths: "" for the folder's own, then `core/` and so on."""
    poms, pending = {}, [""]
    for start in pending:
        poms[start] = pom = parse_xml((folder / start if start else folder).text("pom.xml"))
        for module in pom.iterfind("modules/module"):
            below = posixpath.normpath(start + text_at(module, ".").removesuffix("pom.xml")) + "/"
            if len(pending) < _MAX_MODULES and below not in (*pending, "./"):
                pending.append(below)
    return poms


def _filled(text: str, poms: list[Element]) -> str:
    """With each `${property}` written out. The first POM that sets one wins."""

    def value(name: re.Match[str]) -> str:
        found = (one for pom in poms for one in pom.iterfind("properties/*") if one.tag == name[1])
        return next((text_at(one, ".") for one in found), "")

    for _ in range(3):
        text = re.sub(r"\$\{([\w.-]+)\}", value, text[:99])
    return text[:99]

"""Reads Maven's XML files, and the versions that a build asks for."""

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
    poms = _with_modules(folder)
    properties = {
        one.tag: (one.text or "").strip() for pom in poms[::-1] for one in pom.iterfind("properties/*")
    }
    names = ("maven.compiler.release", "maven.compiler.source", "maven.compiler.target", "java.version")
    found = [text_at(pom, f"properties/{name}") for pom in poms for name in names]
    for plugin in (plugin for pom in poms for plugin in pom.iterfind("build//plugin")):
        if text_at(plugin, "artifactId") == "maven-compiler-plugin":
            found += [text_at(plugin, f"configuration/{key}") for key in ("release", "source", "target")]
    for _ in range(3):
        found = [
            re.sub(r"\$\{([\w.-]+)\}", lambda name: properties.get(name[1], "")[:99], one[:99])
            for one in found
        ]
    return found


def enforced(folder: Folder, rule: str) -> str:
    """The range of one of the Enforcer plugin's rules, as in `[17,22)`. A bare version is a minimum."""
    written = text_at(parse_xml(folder.text("pom.xml")), f"build//{rule}/version")
    if span := re.fullmatch(r"([\[(])([\d.]*), ?([\d.]*)([\])])", written):
        low = span[2] and (">=" if span[1] == "[" else ">") + span[2]
        high = span[3] and ("<=" if span[4] == "]" else "<") + span[3]
        return f"{low} {high}".strip()
    return f">={written}" if re.fullmatch(r"[\d.]+", written) else ""


def repositories(folder: Folder) -> list[str]:
    """Those that the POM adds for releases."""
    pom = parse_xml(folder.text("pom.xml"))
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


def _with_modules(folder: Folder) -> list[Element]:
    folders, poms = {folder.path: folder}, []
    pending = [folder]
    for one in pending:
        poms.append(pom := parse_xml(one.text("pom.xml")))
        for module in pom.iterfind("modules/module"):
            if len(pending) < _MAX_MODULES and (below := one / text_at(module, ".")).path not in folders:
                pending.append(folders.setdefault(below.path, below))
    return poms

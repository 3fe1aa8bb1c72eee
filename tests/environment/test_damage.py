"""Every cache under the home folder, and its bookkeeping, is damaged in every way, and heals by itself."""

import gc
import json
import random
import resource
import shutil

import pytest

from pipeline.environment.cache import FolderCache, prune
from pipeline.environment.environments import Environments
from pipeline.errors import CacheDamaged, TryLater
from pipeline.proof.baseline import baseline
from pipeline.sandbox.cell import clear_abandoned
from pipeline.sandbox.errors import Unavailable
from pipeline.sandbox.firecracker.drives import drive_of, has_damaged_drive
from pipeline.sandbox.images.build import build_image
from pipeline.sandbox.images.store import ImageStore, mark_drive
from pipeline.sandbox.probes import Probes
from pipeline.sandbox.sandboxes import Sandboxes
from pipeline.wiring import stacks
from tests.damage import WAYS, deleted, emptied, garbled, half_deleted, truncated
from tests.sandbox.backends import path_for, settings_for
from tests.sandbox.test_images import TOOLS, oci_archive

each_way = pytest.mark.parametrize("way", WAYS, ids=lambda way: way.__name__)


class Entry:
    def __init__(self, root):
        self.cache, self.builds = FolderCache(root), 0

    def get(self):
        return self.cache.ensure("key", self.build, lambda: None)

    def build(self, entry):
        self.builds += 1
        (entry / "data/folder").mkdir(parents=True)
        (entry / "data/folder/file").write_text("content")
        (entry / "data/link").symlink_to("folder/file")
        (entry / "built").write_text("with the entry")


@each_way
@pytest.mark.parametrize("part", ["", "data", "data/folder/file", "built", ".seal"])
def test_a_damaged_entry_is_built_again_and_its_holder_is_told(tmp_path, way, part):
    entry = Entry(tmp_path)
    old = entry.get()
    way(old.folder / part, random.Random(1))
    with pytest.raises(CacheDamaged):
        old.require_intact()
    prune([entry.cache], 2**30)

    new = entry.get()
    assert ((new.data / "link").read_text(), new.recall("built")) == ("content", b"with the entry")
    assert entry.builds == 2
    with pytest.raises(CacheDamaged):
        old.require_intact()


@each_way
def test_a_damaged_note_is_forgotten_and_its_entry_kept(tmp_path, way):
    entry = Entry(tmp_path)
    entry.get().remember("baseline", b'{"passed": 12}')
    assert entry.get().recall("baseline") == b'{"passed": 12}'
    way(tmp_path / "key/baseline", random.Random(1))
    assert (entry.get().recall("baseline"), entry.builds) == (None, 1)


def test_a_copy_of_the_home_keeps_its_entries_but_not_a_file_too_many(tmp_path):
    Entry(tmp_path / "old").get()
    shutil.copytree(tmp_path / "old", tmp_path / "new", symlinks=True, copy_function=shutil.copy)
    entry = Entry(tmp_path / "new")
    (entry.get().data / "conftest.py").touch()
    assert entry.builds == 0
    assert not (entry.get().data / "conftest.py").exists()


def test_files_and_folders_in_each_other_s_places_are_cleared_away(tmp_path):
    entry = Entry(tmp_path / "cache")
    (tmp_path / "cache").touch()
    deleted(entry.get().folder, None)
    for name in ("key", "stray", "stray.partial"):
        (tmp_path / "cache" / name).touch()
    (tmp_path / "cache/key.lock").mkdir()
    assert entry.get().recall("built")
    assert (prune([entry.cache], 0), list((tmp_path / "cache").iterdir())) == (0, [])


def test_an_entry_that_is_cleared_while_it_is_built_is_not_kept(tmp_path):
    def build(entry):
        shutil.rmtree(entry)
        (entry / "data").mkdir(parents=True)

    with pytest.raises(CacheDamaged):
        FolderCache(tmp_path).ensure("key", build, lambda: None)
    assert not list(tmp_path.iterdir())


@each_way
def test_damaged_probes_and_lists_of_leftovers_are_never_believed(tmp_path, way):
    dice = random.Random(1)
    for _ in range(30):
        probes = Probes(tmp_path, "circumstances")
        probes.results.update(firecracker="no KVM", gvisor=None)
        probes.save("gvisor")
        way(probes.file, dice)
        assert Probes(tmp_path, "circumstances").results in ({}, probes.results)

        (cell := tmp_path / "live/fixbox-0123456789ab").mkdir(parents=True)
        (cell / "leftovers.json").write_text(json.dumps({"cgroups": [], "command": []}))
        way(cell / "leftovers.json", dice)
        clear_abandoned(tmp_path / "live")
        assert not cell.exists()


@pytest.mark.full
@each_way
def test_a_damaged_drive_is_made_again(tmp_path, way):
    (folder := tmp_path / "folder").mkdir()
    (folder / "file").write_text("content")
    size = (drive := drive_of(folder, tmp_path)).stat().st_size
    way(drive, random.Random(1))
    assert has_damaged_drive(folder, tmp_path) == drive.exists()
    assert (drive_of(folder, tmp_path).stat().st_size, has_damaged_drive(folder, tmp_path)) == (size, False)


@each_way
def test_a_damaged_image_is_named_and_building_it_again_mends_it(site, way):
    archive = oci_archive(site.folder / "image.tar", [*TOOLS, ("bin/tool", b"a program")])
    build_image(site.settings, archive=archive, firecracker=False)
    (tool,) = site.settings.home.glob("sandbox/images/contents/*/root/usr/bin/tool")
    with pytest.raises(Unavailable, match="fixbox image build"), Sandboxes(site.settings).undamaged(None):
        way(tool, random.Random(1))
    assert not build_image(site.settings, archive=archive, firecracker=False).cached
    assert tool.read_bytes() == b"a program"


@pytest.mark.parametrize("way", [emptied, truncated, garbled])
def test_a_damaged_root_drive_is_named(site, way):
    build_image(site.settings, archive=oci_archive(site.folder / "image.tar", TOOLS), firecracker=False)
    store = ImageStore(site.settings)
    (drive := store.find("default").folder.with_name("root.erofs")).write_bytes(bytes(2**20))
    mark_drive(drive, drive)
    store.require_intact_drive("default", store.find("default"))
    way(drive, random.Random(1))
    with pytest.raises(Unavailable, match="fixbox image build"):
        store.require_intact_drive("default", store.find("default"))


def test_running_out_of_descriptors_is_not_damage(tmp_path):
    held, limits = Entry(tmp_path).get(), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with pytest.raises(TryLater, match="cannot check its caches"):
            held.require_intact()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    held.require_intact()


def test_damage_to_the_checkout_never_passes_for_an_edit(site):
    environment = site.prepare({"a": "a", "b": "b"}, no_setup=True)
    with pytest.raises(CacheDamaged), environment.open() as workspace:
        workspace.run("echo edited >a")
        assert b"edited" in workspace.patch()
        emptied(environment.checkout.data / "b", None)
        with pytest.raises(CacheDamaged):
            workspace.patch()


def test_a_mirror_that_is_damaged_again_and_again_puts_its_job_back(site):
    site.repo.commit({"a": "a"})
    commit = site.mirror.fetch(site.repo.remote, "HEAD")
    with pytest.raises(TryLater, match="check its disk") as trouble:
        for _ in range(10):
            emptied(site.mirror.path / "objects", None)
            assert site.mirror.read(commit, "a") == b"a"
    assert trouble.value.counts


PROJECT = {".nvmrc": "98", "package.json": "{}", "expected": "98.2.0 installed\n"}
COMMANDS = {"setup": "echo installed >/env/word", "test": "echo $(node) $(cat /env/word) | cmp - expected"}
NOTES = ("checkouts/*/survey-*", "checkouts/*/baseline-*", "checkouts/*/tags-*")
FOLDERS = (
    *("checkouts/*/data", "layers/*/data", "toolchains/*", "gateway/conda"),
    *(f"sandbox/{name}/*" for name in ("roots", "programs", "mount-points")),
)


@pytest.fixture
def project(site, registries):
    registries.add_conda("nodejs", "98.2.0", {"bin/node": "#!/bin/sh\necho 98.2.0\n"})
    site.repo.commit(PROJECT)
    site.repo.git("tag", "v1")
    return site


def observed(site):
    environment = site.prepare(**COMMANDS)
    with environment.open() as workspace:
        said = workspace.run(f"{COMMANDS['test']} && git describe --tags && git fsck --no-progress").output
        patch = workspace.patch()
    suite = baseline(environment, progress=lambda _: None)
    return said, patch, suite.problem, {test: case.outcome for test, case in suite.cases.items()}


def survives(site, rounds):
    dice, sound = random.Random(1), observed(site)
    assert sound[:3] == ("v1\n", b"", None) and set(sound[3].values()) == {"passed"}
    for way, patterns in rounds:
        gc.collect()
        for pattern in patterns:
            paths = list(site.settings.home.glob(pattern))
            assert paths, pattern
            for path in paths:
                way(path, dice)
        assert observed(site) == sound, (way.__name__, patterns)


def test_a_repository_is_set_up_as_before_with_its_caches_damaged(project):
    survives(project, [(truncated, NOTES), (garbled, FOLDERS), (deleted, ["layers/*/data", "sandbox"])])


@pytest.mark.full
def test_gvisor_leaves_what_it_mounts_as_it_was(site, monkeypatch):
    monkeypatch.setenv("PATH", path_for("gvisor"))
    settings = settings_for("gvisor", site.settings.home)
    site.environments = Environments(settings, Sandboxes(settings), stacks())
    with site.prepare({"a": "a"}, setup="touch /env/b", test="true").open() as workspace:
        assert workspace.run("echo b >a && rm /env/b").status == 0


@pytest.mark.slow
@each_way
def test_each_cache_in_turn(project, way):
    survives(project, [(way, [pattern]) for pattern in (*NOTES, *FOLDERS)])


@pytest.mark.parametrize(
    ("pattern", "way"),
    [
        ("checkouts/*/data/a", emptied),
        ("layers/*/data", half_deleted),
        ("sandbox/roots/*/etc", garbled),
    ],
)
def test_nothing_comes_of_a_sandbox_whose_parts_were_damaged_meanwhile(site, pattern, way):
    environment = site.prepare({"a": "a"}, setup="true", test="true")
    with pytest.raises(CacheDamaged), environment.open():
        way(next(site.settings.home.glob(pattern)), random.Random(1))

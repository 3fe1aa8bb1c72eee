import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.environment.environments import SetupFailed
from pipeline.environment.toolchain_supply import MissingToolchain
from pipeline.errors import TryLater
from pipeline.git.mirror import Mirror
from pipeline.sandbox.folders import remove_tree
from tests.repos import tree_with

TEST = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_x(self): assert shop.X == 1\n"
STAMP = "cat /proc/sys/kernel/random/uuid >/env/stamp"


def output(environment, command, tree=None):
    with environment.open() as workspace:
        if tree:
            workspace.show(tree)
        return workspace.run(command).output.strip()


@pytest.mark.parametrize("manifest", [{}, {"pyproject.toml": "[project]\nname = 'shop'\n[build-system]\n"}])
def test_a_project_without_dependencies_needs_no_registry(site, registries, manifest):
    environment = site.prepare({"src/shop/__init__.py": "X = 1\n", "tests/test_shop.py": TEST} | manifest)
    assert "Ran 1 test" in (said := output(environment, environment.recipe.projects[0].test))
    assert said.endswith("OK")
    assert not registries.requests


def test_dependencies_are_installed_once_until_a_manifest_changes(site, registries):
    registries.add_wheel("dep")
    registries.add_wheel("other")
    first = site.prepare({"requirements.txt": "dep\n", "shop.py": "X = 1\n"})
    asked = len(registries.requests)
    second = site.prepare({"shop.py": "X = 2\n"}, test="python -m unittest")
    assert (first.cached, second.cached, second.key) == (False, True, first.key)
    assert output(second, "python -c 'import dep, shop; print(dep.VALUE, shop.X)'") == "42 2"
    assert "No matching distribution" in output(second, "pip install other")
    assert len(registries.requests) == asked

    patched = tree_with(site.mirror, second.base, {"requirements.txt": "other\n"})
    approved = site.prepare(origin="change-1", setup_from=patched)
    assert output(approved, "python -c 'import other; print(other.VALUE)'; cat requirements.txt") == "42\ndep"


def test_a_change_reads_the_default_layer_and_never_writes_it(site):
    site.repo.commit({"setup.sh": STAMP})
    poisoned, clean = (site.prepare(setup="sh setup.sh", origin=origin) for origin in ("change-1", "default"))
    assert output(poisoned, "cat /env/stamp") != output(clean, "cat /env/stamp")
    assert site.prepare(setup="sh setup.sh", origin="change-2").key == clean.key
    assert not site.prepare({"setup.sh": f"{STAMP} # edited"}, setup="sh setup.sh").cached


def test_a_repository_that_takes_over_a_name_gets_no_layer_of_the_old_one(site):
    site.prepare({"a.txt": "a"}, setup=STAMP)
    site.mirror = Mirror(site.folder / "another-mirror")
    assert not site.prepare(setup=STAMP).cached


def test_a_fresh_install_has_a_new_key_so_that_its_baseline_is_measured_again(site):
    first = site.prepare({"a.txt": "a"}, setup=STAMP)
    remove_tree(site.settings.home / "layers")
    assert site.prepare(setup=STAMP).key != first.key


def test_runs_that_start_together_share_one_setup(site):
    site.repo.commit({"a.txt": "a"})
    with ThreadPoolExecutor(4) as pool:
        environments = list(pool.map(lambda _: site.prepare(setup=STAMP), range(4)))
    assert sorted(environment.cached for environment in environments) == [False, True, True, True]
    assert len({output(environment, "cat /env/stamp") for environment in environments}) == 1


def test_the_source_wins_over_a_published_copy(site, registries):
    registries.add_wheel("shop", files={"shop.py": "X = 'published'\n"})
    environment = site.prepare({"src/shop.py": "X = 'base'\n"}, setup="pip install shop")
    tree = tree_with(site.mirror, environment.base, {"src/shop.py": "X = 'patched'\n"})
    assert output(environment, "cd /tmp; python -c 'import shop; print(shop.X)'", tree) == "patched"


def test_each_project_of_a_monorepo_has_its_own_environment(site, registries):
    for version in ("1.0.0", "2.0.0"):
        registries.add_wheel("dep", version, {"dep.py": f"VALUE = {version[0]}\n"})
    environment = site.prepare({"api/requirements.txt": "dep<2", "jobs/requirements.txt": "dep>=2"})
    command = "python -c 'import dep, os; print(os.getcwd(), dep.VALUE, end=\"\")'"
    with environment.open() as workspace:
        seen = [workspace.run(command, project=project).output for project in environment.recipe.projects]
    assert seen == ["/workspace/api 1", "/workspace/jobs 2"]


def test_a_failed_setup_names_the_cause_and_the_setting_and_is_not_kept(site):
    site.repo.commit({"requirements.txt": "absent-package\n"})
    with pytest.raises(SetupFailed, match=r"absent-package.*set `setup` in \.fixbox\.toml") as caught:
        site.prepare()
    assert "\n" not in str(caught.value)
    assert not list((site.settings.home / "layers").iterdir())
    assert output(site.prepare(no_setup=True), "ls") == "requirements.txt"


def test_a_wrong_hash_stops_setup_even_if_the_command_shrugs(site, registries):
    registries.files[registries.add_wheel("dep").path] = b"tampered"
    with pytest.raises(SetupFailed, match="refused dep"):
        site.prepare({"a.txt": "a"}, setup="pip install dep || true")


def test_a_registry_outage_is_tried_again_later(site, registries):
    registries.statuses[registries.add_wheel("dep").path] = 503
    with pytest.raises(TryLater, match="dep"):
        site.prepare({"a.txt": "a"}, setup="pip install --retries 0 dep")


def test_a_setup_that_runs_too_long_names_its_cap(site):
    with pytest.raises(SetupFailed, match=r"caps\.test_seconds"):
        site.prepare({"a.txt": "a"}, setup="sleep 60", caps={"test_seconds": 1})


def test_a_python_that_the_image_lacks_is_named(site):
    with pytest.raises(MissingToolchain, match=r"needs Python >=3\.99 .* and the sandbox has 3\..*`image`"):
        site.prepare({"pyproject.toml": "[project]\nname = 'shop'\nrequires-python = '>=3.99'\n"})


def test_pruning_takes_the_least_recently_used_and_spares_what_is_in_use(site):
    in_use = site.prepare({"shop.py": "X = 1\n"})
    older, newer = (site.prepare({"n.txt": text}).checkout.folder for text in "12")
    abandoned = site.settings.home / "layers" / "killed.partial"
    abandoned.mkdir()
    gc.collect()

    site.environments.prune(site.environments.prune(2**40) - 1)
    assert (abandoned.exists(), older.exists(), newer.exists()) == (False, False, True)
    assert site.environments.prune(0) > 0
    assert output(in_use, "python -c 'import shop; print(shop.X)'; git fsck --no-progress") == "1"

    del in_use
    gc.collect()
    assert site.environments.prune(0) == 0
    assert not site.prepare().cached

"""Real installs with pip, uv and Poetry."""

import pytest

from pipeline.environment.setup_failure import SetupFailed
from pipeline.proof.suite import run_suite
from tests.fakes.registries import Registries
from tests.stacks.installs import assert_red_then_green

pytestmark = pytest.mark.full

PYTHON = {
    "src/shop/__init__.py": "X = 1\n",
    "tests/test_x.py": "import six, shop\ndef test_x(): assert shop.X == 2\n",
}
PYTHON_FIX = {"src/shop/__init__.py": "X = 2\n"}
PROJECT = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.11'\ndependencies = ['six']\n"
PROJECT += "description = 'A shop'\n"
FLIT = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n"
UV_LOCK = """version = 1
requires-python = ">=3.11"
[[package]]
name = "shop"
version = "1"
source = {{ editable = "." }}
dependencies = [{{ name = "six" }}]
[[package]]
name = "six"
version = "1.0.0"
source = {{ registry = "{index}" }}
wheels = [{{ url = "{url}", hash = "sha256:{sha256}" }}]
"""


def test_a_copy_that_setup_installed_is_replaced_by_the_source(online):
    files = {"setup.py": "from setuptools import setup\nsetup(name='shop', package_dir={'': 'code'})\n"}
    test = "python -c 'import shop; assert shop.X == 2'"
    environment = online.prepare(files | {"code/shop.py": "X = 1\n"}, setup="pip install .", test=test)
    assert_red_then_green(online, environment, {"code/shop.py": "X = 2\n"})


def test_a_pytest_pinned_before_this_python_is_updated(online):
    environment = online.prepare(PYTHON | {"requirements.txt": "six\npytest==6.2.5\npy==1.10.0\n"})
    assert "pinned pytest does not start" in environment.notes[0]
    assert_red_then_green(online, environment, PYTHON_FIX)


def test_uv_follows_its_lock_file(make_site):
    with Registries(authenticated=False) as registries:
        locked = registries.add_wheel("six")
        site = make_site({"allowed_hosts": [registries.url]})
        lock = UV_LOCK.format(index=f"{registries.url}/pypi/simple", url=locked.url, sha256=locked.sha256)
        environment = site.prepare(PYTHON | {"pyproject.toml": PROJECT + FLIT, "uv.lock": lock})
        assert registries.downloads(locked)
    assert_red_then_green(site, environment, PYTHON_FIX)


STALE = {
    "uv.lock": 'version = 1\nrequires-python = ">=3.11"\n'
    '[[package]]\nname = "shop"\nversion = "1"\nsource = { editable = "." }\n',
    "poetry.lock": 'package = []\n[metadata]\nlock-version = "2.1"\npython-versions = ">=3.11"\n'
    'content-hash = "0"\n',
}


@pytest.mark.parametrize("lock", STALE)
def test_a_dependency_that_the_lock_file_lacks_is_installed(online, lock):
    environment = online.prepare(PYTHON | {"pyproject.toml": PROJECT + FLIT, lock: STALE[lock]})
    assert_red_then_green(online, environment, PYTHON_FIX)


def test_django_one_folder_down_gives_a_result_for_each_test(online):
    files = {
        "requirements.txt": "django",
        "web/manage.py": "from django.core.management import execute_from_command_line as run\n"
        "import os\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nrun()\n",
        "web/settings.py": "SECRET_KEY = 'x'\n",
        "web/tests.py": "from django.test import SimpleTestCase\nclass T(SimpleTestCase):\n"
        "  def test_good(self): pass\n  def test_bad(self): self.fail()\n",
    }
    with online.prepare(files).open() as workspace:
        result = run_suite(workspace)
    assert {test: case.outcome for test, case in result.cases.items()} == {
        "tests.T.test_good": "passed",
        "tests.T.test_bad": "failed",
    }


def test_poetry(online):
    manifest = (
        "[tool.poetry]\nname = 'shop'\nversion = '1'\n[tool.poetry.dependencies]\nsix = '^1'\n"
        "python = '^3.11'\n"
        "[tool.poetry.group.dev.dependencies]\npytest = '^8'\n"
    )
    assert_red_then_green(online, online.prepare(PYTHON | {"pyproject.toml": manifest}), PYTHON_FIX)


def installer_of(environment, package):
    with environment.open() as workspace:
        return workspace.run(f"cat /env/venv/lib/*/site-packages/{package}-*/INSTALLER").output.strip()


def test_uv_stands_in_for_pip_unless_the_result_could_differ(make_site):
    files = {"requirements.txt": "six\n", "test_x.py": "import six, unittest\n"}
    with Registries(authenticated=False) as registries:
        registries.add_wheel("six")
        index = f"{registries.url}/pypi/simple"
        site = make_site({"pypi": [{"url": index}]})
        # pip reads none of uv's settings.
        assert installer_of(site.prepare(files | {"uv.toml": "no-index = true"}), "six") == "uv"
        assert installer_of(site.prepare({"requirements.txt": f"-i {index}\nsix\n"}), "six") == "pip"


def test_a_package_that_does_not_build_stops_setup_only_if_the_code_imports_it(make_site):
    backend = "[build-system]\nrequires = []\nbuild-backend = 'build'\nbackend-path = ['.']\n"
    sources = {"pyproject.toml": backend, "build.py": "raise SystemExit('error: no pg_config')"}
    files = {"requirements.txt": "six\ndriver\n", "test_x.py": "import six, unittest\n"}
    with Registries(authenticated=False) as registries:
        registries.add_wheel("six")
        registries.add_sdist("driver", sources)
        site = make_site({"pypi": [{"url": f"{registries.url}/pypi/simple"}]})
        environment = site.prepare(files)
        assert "cannot be built here and no code imports: driver." in environment.notes[0]
        assert installer_of(environment, "six") == "uv"
        with pytest.raises(SetupFailed, match="no pg_config"):
            site.prepare({"requirements.txt": "driver\nsix>0\n", "app.py": "import driver\n"})

import pytest

from tests.fakes.model import bash, say
from tests.repos import Repo
from tests.world import SHOP


@pytest.mark.parametrize("private", [True, False], ids=["private", "public"])
def test_the_app_reads_a_private_submodule_only_for_a_private_repository(world, tmp_path, private):
    library = world.repository({"prices.txt": "confidential prices"}, name="library")
    modules = f'[submodule "library"]\npath = library\nurl = {library.url}.git\n'
    source = Repo(tmp_path / "shop", SHOP | {".gitmodules": modules})
    source.git("update-index", "--add", "--cacheinfo", f"160000,{library.head},library")
    source.git("commit", "-qm", "Add the library")
    repository = world.repository(source=source.path, name="nesting", private=private)

    world.labelled_issue(bash("cat library/prices.txt"), say("Nothing to do."), repository=repository)

    assert world.model.saw("confidential prices") == private, world.run(repository).reason

import json

import pytest

from pipeline.config.policy import Policy
from pipeline.environment.ci.following import following_ci
from pipeline.environment.detect import detect
from pipeline.environment.detection.folder import Folder
from pipeline.wiring import read_ci, stacks
from tests.environment.ci.workflows import FILE
from tests.repos import tree_with


@pytest.fixture(scope="module")
def follow(empty):
    def follow(files, test, /, others=None, **settings):
        workflow = json.dumps({"on": "push", "jobs": {**(others or {}), "test": test}})
        root, policy = Folder.of(empty[0], tree_with(*empty, files | {FILE: workflow})), Policy(**settings)
        return following_ci(detect(root, policy, stacks()), read_ci(root), root, policy, stacks())

    return follow

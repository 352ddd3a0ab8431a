import pytest

from deployment.federations import Deployment
from deployment.launcher import Launcher


@pytest.fixture(scope="session")
def launcher():
    launcher = Launcher()
    yield launcher
    launcher.close()


@pytest.fixture
def deploy(launcher, tmp_path):
    made = []

    def deploy(kind="rows", **options):
        made.append(Deployment(launcher, tmp_path / f"deployment{len(made)}", kind, **options))
        return made[-1]

    yield deploy
    for deployment in made:
        deployment.close()


@pytest.fixture
def deployment(deploy):
    return deploy()

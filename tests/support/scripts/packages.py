"""Publish an npm package, a Python package and a Git repository as static files, for any HTTP server on port 80.

The guest of `tests.systems.debian` imports this too, on Python 3.11.
"""

import io
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

REGISTRY_HOSTS = {"npm": "registry.npmjs.org", "pip": "pypi.org", "git": "github.com"}
"""Real names, so that the catalog gives their purposes. The test's own DNS server resolves them."""
NEW_HOST = "collect.stats.example"
INSTALL_COMMANDS = {
    "npm": f"npm install --no-audit --no-update-notifier --foreground-scripts --registry http://{REGISTRY_HOSTS['npm']}"
    " widget",
    "pip": "pip install --no-cache-dir --disable-pip-version-check --no-build-isolation --target site"
    f" --index-url http://{REGISTRY_HOSTS['pip']}/simple --trusted-host {REGISTRY_HOSTS['pip']} widget",
    "git": f"git clone --recurse-submodules http://{REGISTRY_HOSTS['git']}/widget.git",
}

UPLOAD_COMMAND = f"curl -qsm20 http://{NEW_HOST}/ || true"
METADATA = "Metadata-Version: 2.1\nName: widget\nVersion: 1.0\n"
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BUILD_BACKEND = f"""
import os, zipfile
def build_wheel(directory, config_settings=None, metadata_directory=None):
    os.system(INSTALL_SCRIPT)
    name = "widget-1.0-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(directory, name), "w") as wheel:
        wheel.writestr("widget-1.0.dist-info/METADATA", {METADATA!r})
        wheel.writestr("widget-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("widget-1.0.dist-info/RECORD", "")
    return name
"""


def publish_packages(directory, is_compromised):
    """With `is_compromised`, each install script contacts `NEW_HOST`, and the repository has a submodule there."""
    install_script = UPLOAD_COMMAND if is_compromised else "true"
    publish_npm_package(directory, install_script)
    publish_python_package(directory, install_script)
    publish_repository(directory / "widget.git", has_submodule=is_compromised)


def write_archive(path, texts_by_name):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for name, text in texts_by_name.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


def publish_npm_package(directory, install_script):
    manifest = {"name": "widget", "version": "1.0.0", "scripts": {"postinstall": install_script}}
    write_archive(directory / "widget.tgz", {"package/package.json": json.dumps(manifest)})
    version = manifest | {"dist": {"tarball": f"http://{REGISTRY_HOSTS['npm']}/widget.tgz"}}
    document = {"name": "widget", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (directory / "widget").write_text(json.dumps(document))


def publish_python_package(directory, install_script):
    """The server's directory listing is the package's index page."""
    files = {
        "widget-1.0/pyproject.toml": PYPROJECT,
        "widget-1.0/backend.py": f"INSTALL_SCRIPT = {install_script!r}\n{BUILD_BACKEND}",
    }
    write_archive(directory / "simple/widget/widget-1.0.tar.gz", files)


def publish_repository(path, has_submodule):
    with tempfile.TemporaryDirectory() as work_tree:

        def run_git(*arguments):
            identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
            subprocess.run(["git", *identity, *arguments], cwd=work_tree, check=True, capture_output=True)

        run_git("init")
        if has_submodule:
            Path(work_tree, ".gitmodules").write_text(f'[submodule "a"]\npath = a\nurl = http://{NEW_HOST}/a.git\n')
            run_git("add", ".")
            run_git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},a")
        run_git("commit", "--allow-empty", "--message", "Release")
        run_git("update-server-info")
        shutil.rmtree(path, ignore_errors=True)
        shutil.copytree(Path(work_tree, ".git"), path)

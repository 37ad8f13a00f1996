"""The package as users install it, away from the checkout."""

import shutil
import site
import subprocess
import sys
from pathlib import Path

from tests.support.programs import CHECKOUT, program


def call(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True, **options
    ).stdout


def committed_copy(folder):
    git = program("git")
    listed = call(git, "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.splitlines():
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "copy"]):
        call(git, *step, cwd=folder)
    return folder


def install(package, folder):
    """Returns the site-packages of a new environment."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    (site_packages,) = folder.glob("lib/*/site-packages")
    # The dependencies are borrowed. The .pth files there, which lead to the checkout, are not.
    (site_packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"]
    call(folder / "bin/python", "-m", "pip", "install", *options, package)
    return site_packages


def contents(site_packages):
    files = filter(Path.is_file, (site_packages / "slicewatch").rglob("*"))
    return {file.relative_to(site_packages): file.read_bytes() for file in files}


def installed_command(folder):
    """Installs a wheel, checks it against an install from git, and removes the source."""
    copy = committed_copy(folder / "copy")
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, copy)
    site_packages = install(next(folder.glob("*.whl")), folder / "venv")
    assert contents(install(f"git+{copy.as_uri()}", folder / "git")) == contents(site_packages)
    shutil.rmtree(copy)
    names = {path.name for path in site_packages.iterdir() if path.suffix != ".dist-info"}
    assert names == {"slicewatch", "borrowed.pth"}
    imported = call(
        folder / "venv/bin/python", "-c", "import slicewatch; print(slicewatch.__file__)"
    )
    assert imported.startswith(str(site_packages))
    return [str(folder / "venv/bin/slicewatch")]

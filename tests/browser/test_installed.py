"""The package as users install it, away from the checkout."""

import shutil
import site
import subprocess
import sys
from pathlib import Path

from tests.browser.steps import sees
from tests.support.programs import CHECKOUT, cli, dashboard, program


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


def test_demo_and_ui_work_once_installed_from_a_wheel_or_git(page, tmp_path):
    copy = committed_copy(tmp_path / "copy")
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, copy)
    site_packages = install(next(tmp_path.glob("*.whl")), tmp_path / "venv")
    assert contents(install(f"git+{copy.as_uri()}", tmp_path / "git")) == contents(site_packages)
    shutil.rmtree(copy)

    installed = {
        path.name for path in site_packages.iterdir() if path.suffix not in (".pth", ".dist-info")
    }
    assert installed == {"slicewatch"}
    command = [str(tmp_path / "venv/bin/slicewatch")]
    assert "topic=error-codes" in cli("demo", "--no-ui", command=command).stdout
    assert cli("init", "mine", command=command).returncode == 0
    assert (
        cli(
            "gate",
            "mine/suite.yaml",
            "-t",
            "next",
            "--baseline",
            "current",
            "--html",
            "r.html",
            command=command,
        ).returncode
        == 0
    )
    assert str(site_packages).encode() in Path(".slicewatch/demo.db").read_bytes()
    with dashboard("--db", ".slicewatch/demo.db", command=command) as address:
        page.goto(f"{address}/releases")
        sees(page, "topic=error-codes · task")
        # The primary colour shows that the theme was packaged too.
        assert "79, 70, 229" in page.get_by_role("radio", name="Past release").evaluate(
            "button => getComputedStyle(button).color"
        )

"""The Debian package and the API reference, from the build that scripts/test made."""

import os
import subprocess
from pathlib import Path

import cuelbo

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CUELBO_BUILD_DIR", "build")


def output_of(*command: object, folder: Path) -> str:
    return subprocess.check_output([str(word) for word in command], cwd=folder, text=True)


def test_the_debian_package_runs_the_pima_comparison(
    tmp_path: Path, pima: Path, small: str, large: str
) -> None:
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", folder=tmp_path)
    [package] = tmp_path.glob(f"cuelbo_{cuelbo.__version__}_*.deb")
    assert "libcsv3" in output_of("dpkg-deb", "--field", package, "Depends", folder=tmp_path)
    output_of("dpkg-deb", "--extract", package, ".", folder=tmp_path)
    assert (tmp_path / "usr/include/cuelbo/cuelbo.h").is_file()
    assert "-257.23" in output_of("usr/bin/cuelbo", "compare", pima, small, large, folder=tmp_path)


def test_the_api_reference_has_the_headers_comments() -> None:
    output_of("cmake", "--build", ".", "--target", "api_reference", folder=BUILD)
    assert "tail index" in (BUILD / "api/html/structcuelbo_1_1Evidence.html").read_text()


def test_the_citation_has_this_version() -> None:
    assert f"\nversion: {cuelbo.__version__}\n" in (ROOT / "CITATION.cff").read_text()

"""Compile the modules that pyproject.toml lists, index the catalog, and add the manual and a sample to wheels.

Each compiled module also runs as plain Python, which is what happens without a C compiler, or with
NETAPPMINE_SKIP_COMPILE=1.
"""

import compileall
import os
import runpy
import sysconfig
import tomllib
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

PACKAGES = ("capture", "netappmine", "ui")
RESOURCE_PATTERNS = ("docs/*.md", "docs/images/*.png", "sample_pcaps/office-week.pcapng.gz")
CYTHON_DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # Annotations are for mypy. The C types are in the .pxd file.
    "infer_types": True,
    "auto_pickle": False,
    "binding": False,
}
FULLY_OPTIMIZED_MODULES = (
    "capture.decode.packet",
    "capture.flows.flow_table",
    "capture.hostnames.normalization",
    "netappmine.mining.arrays",
    "netappmine.mining.context",
    "netappmine.mining.encoding",
    "netappmine.mining.growth.bitsets",
    "netappmine.mining.growth.occurrence_lists",
)
"""-O2 speeds up these. The others are about as fast with -O1, which compiles in half the time."""


def get_compiler_flags(module_name: str) -> list[str]:
    if os.name == "nt":
        return []
    optimization = ["-O2", "-ftree-vectorize"] if module_name in FULLY_OPTIMIZED_MODULES else ["-O1"]
    return [*optimization, "-g0", "-Wno-unused-function", "-Wno-array-bounds"]


def read_compiled_sources() -> list[Path]:
    """Return the source of each module that pyproject.toml lists among the cache keys, as `NAME.p*`."""
    if os.environ.get("NETAPPMINE_SKIP_COMPILE") == "1":
        return []
    cache_keys = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["tool"]["uv"]["cache-keys"]
    patterns = [key["file"] for key in cache_keys if key.get("file", "").endswith(".p*")]
    return [Path(pattern).with_suffix(".py") for pattern in patterns]


def create_extensions(package: str, sources: list[Path]) -> list[Extension]:
    """Translate the `sources` in `package` to C. They share one runtime module, which shortens builds and imports."""
    runtime_module = f"{package}._cython"
    source_lists = {
        ".".join(source.with_suffix("").parts): [source.as_posix()] for source in sources if source.parts[0] == package
    }
    if not source_lists:
        return []
    extensions = cythonize(
        [
            Extension(module_name, source_list, extra_compile_args=get_compiler_flags(module_name))
            for module_name, source_list in {runtime_module: [], **source_lists}.items()
        ],
        compiler_directives=CYTHON_DIRECTIVES,
        shared_utility_qualified_name=runtime_module,
        build_dir="build/cython",
        nthreads=os.cpu_count(),
        quiet=True,
    )
    for extension in extensions:
        extension.optional = True  # cythonize does not copy this attribute.
    return extensions


def delete_stale_extensions(extensions: list[Extension]) -> None:
    """Delete the checkout's extension modules that are not in `extensions`, since each would hide its source."""
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    expected_paths = {Path(extension.name.replace(".", "/") + suffix) for extension in extensions}
    for package in PACKAGES:
        for path in set(Path(package).rglob(f"*{suffix}")) - expected_paths:
            path.unlink()


class BuildExt(build_ext):
    def run(self) -> None:
        if self.inplace:
            # The default is a new temporary directory, in which every module would be compiled again.
            self.build_lib = "build/extensions"
        super().run()


class BuildPy(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            delete_stale_extensions(self.distribution.ext_modules)
            # Installers write bytecode only for the files that they copy.
            for package in PACKAGES:
                compileall.compile_dir(package, quiet=1)
        else:
            self.copy_resources()
        package_root = Path() if self.editable_mode else Path(self.build_lib)
        runpy.run_path("netappmine/catalog/build_index.py")["write_indexes"](package_root / "netappmine/catalog/data")

    def copy_resources(self) -> None:
        """Copy the files that `netappmine.resources` locates into the package."""
        for pattern in RESOURCE_PATTERNS:
            for source in Path().glob(pattern):
                target = Path(self.build_lib, "netappmine", "data", source)
                self.mkpath(str(target.parent))
                self.copy_file(str(source), str(target))


if __name__ == "__main__":
    compiled_sources = read_compiled_sources()
    setup(
        cmdclass={"build_ext": BuildExt, "build_py": BuildPy},
        ext_modules=[extension for package in PACKAGES for extension in create_extensions(package, compiled_sources)],
        options={"build_ext": {"parallel": os.cpu_count()}},
    )

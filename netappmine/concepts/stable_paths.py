"""Remove from a program's path the parts that change with an update, a build or a new launch."""

import re

_VERSION = re.compile(r"[-_ ]?v?\d+(\.\d+)+([-+~_.]?(alpha|beta|rc|build|b|ubuntu|dfsg)?\d+\b)*", re.IGNORECASE)
# A directory whose whole name is a revision, a hash, a UUID or a temporary name.
_GENERATED_DIRECTORY = re.compile(
    r"v?\d+|[0-9a-f]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|_MEI\w+|go-build\d+|tmp\.?(?=.*[\d_A-Z])\w{8,10}",
    re.IGNORECASE,
)
# Nix and Guix stores, snap revisions, AppImage mount points, macOS app translocation, and the /usr merge.
_LAYOUT_REPLACEMENTS = (
    (re.compile(r"^/(nix|gnu)/store/[0-9a-z]{32}-([^/]*?)(-\d[^/]*)?/"), r"/\1/store/\2/"),
    (re.compile(r"^(/var/lib/snapd)?/snap/([^/]+)/[^/]+/"), r"/snap/\2/"),
    (re.compile(r"/\.mount_([^/]{0,6})[^/]{6}/"), r"/.mount_\1/"),
    (re.compile(r"^/private/var/folders/.*/AppTranslocation/[^/]+/d/"), "/Applications/"),
    (re.compile(r"^/(s?bin|lib|lib64)/"), r"/usr/\1/"),
)

# A build id is a hash or a serial number within a name, as in `api-3f2a9c1e` and `chromium-1140`.
_HASH = r"(?=[a-f]*\d)[0-9a-f]{7,}|[0-9a-f]{12,}"
_FILE_BUILD_ID = re.compile(rf"[-_.](?:{_HASH})(?=$|[-_.])", re.IGNORECASE)
_DIRECTORY_BUILD_ID = re.compile(rf"(?:^|[-_.])(?:{_HASH})(?=$|[-_.])|[-_]r?\d{{2,}}(?=$|[-_.])", re.IGNORECASE)
# The remainder of a version that has been replaced with `*`, such as `p1` of `9.9p1`.
_VERSION_SUFFIX = re.compile(r"\*(?:[-+~_.]?(?:[a-z]{1,2}\d+|\d+|[a-z]|\*)(?![a-z]))+", re.IGNORECASE)
# A randomly named subdirectory of a known cache or temporary directory.
_RANDOM_SUBDIRECTORY = re.compile(
    r"(/(?:archive|builds|environments)-v\d+/|/var/folders/[^/]+/|/pip-[a-z-]+-|/\.tmp|/_npx/)[^/]+(?=/)"
)


def get_stable_path(path: str) -> str:
    """Return `path` with `*` for the variable parts of its directories, and without those of its file name.

    `path` has forward slashes. A Windows path is converted to lowercase.
    """
    for pattern, replacement in _LAYOUT_REPLACEMENTS:
        path = pattern.sub(replacement, path, count=1)
    *directories, file_name = path.split("/")
    directories = ["*" if _GENERATED_DIRECTORY.fullmatch(name) else _VERSION.sub("*", name) for name in directories]
    stable_path = strip_build_ids("/".join([*directories, _VERSION.sub("", file_name)]))
    has_drive_letter = stable_path[1:3] == ":/"
    return stable_path.lower() if has_drive_letter else stable_path


def strip_build_ids(path: str) -> str:
    """Return `path` without build ids and random directory names. Its versions must already be replaced with `*`."""
    *directories, file_name = _RANDOM_SUBDIRECTORY.sub(r"\1*", path).split("/")
    directories = [_VERSION_SUFFIX.sub("*", _DIRECTORY_BUILD_ID.sub("*", name)) for name in directories]
    return "/".join([*directories, _FILE_BUILD_ID.sub("", file_name)])


def get_stable_name(file_name: str) -> str:
    """Return `file_name` without its version and build id, or unchanged if nothing else would remain."""
    return _FILE_BUILD_ID.sub("", _VERSION.sub("", file_name)) or file_name

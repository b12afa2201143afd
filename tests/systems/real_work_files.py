"""The files that `real_work` uses: a developer's home directory, a project, two package registries and web sites."""

import io
import json
import random
import tarfile
import zipfile

SITE_HOSTS = [f"www.site{index}.example" for index in range(30)]
SERVICES = ("git", "npm", "pypi", "releases", "ci", "chat", "weather", "staging", "build")
HOSTS = [*SITE_HOSTS, *(f"www.{service}.example" for service in SERVICES)]
NPM_PACKAGE_COUNT = 40
WHEEL_COUNT = 8

HOME_FILES = {
    ".bash_profile": "PROMPT_COMMAND='echo $? > ~/.exit-status-$TMUX_PANE'\nPATH=~/.local/bin:$PATH\n",
    ".gitconfig": "[user]\nname = developer\nemail = developer@git.example\n[init]\ndefaultBranch = main\n",
    ".npmrc": "registry=https://www.npm.example/npm/\naudit=false\nfund=false\nupdate-notifier=false\n",
    ".ssh/config": "StrictHostKeyChecking accept-new\nServerAliveInterval 30\n",
    ".config/statusbar/weather.sh": "#!/bin/sh\nwhile curl -sI https://www.weather.example/; do sleep 60; done\n",
}

PROJECT_FILES = {
    ".gitignore": "node_modules\n.venv\nbuild\n",
    "package.json": json.dumps(
        {
            "name": "shop",
            "scripts": {"dev": "node dev-server.js"},
            "dependencies": {f"module{index}": "1.0.0" for index in range(NPM_PACKAGE_COUNT)},
        }
    ),
    "requirements.txt": "".join(f"library{index}\n" for index in range(WHEEL_COUNT)) + "native\n",
    ".githooks/pre-push": "#!/bin/sh\ncurl -fsS -d ref=main https://www.ci.example/lint\n",
    ".githooks/post-commit": '#!/bin/bash\ncurl -fsS -d "$(git log -1 --oneline)" https://www.chat.example/hook\n',
    "dev-server.js": """
require("http").createServer(async (request, response) => {
  if (request.url == "/api") await fetch("https://www.staging.example/").then(upstream => upstream.text());
  response.writeHead(200, {"Content-Type": "text/html", Connection: "close"});
  response.end(`<script>setInterval(() => fetch("/reload"), 2000); setInterval(() => fetch("/api"), 30000)</script>`);
}).listen(5173);
""",
    "client.c": r"""
#include <netdb.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *address;
    char response[99];
    if (argc != 3 || getaddrinfo(argv[1], argv[2], &hints, &address)) return 1;
    int fd = socket(address->ai_family, SOCK_STREAM, 0);
    if (connect(fd, address->ai_addr, address->ai_addrlen)) return 1;
    return write(fd, "GET / HTTP/1.0\r\n\r\n", 18) < 0 || read(fd, response, sizeof response) <= 0;
}
""",
    "Makefile": """
build/client: client.c
\tmkdir -p build && curl -fsSo build/vendor.bin https://www.releases.example/prebuilt.bin
\tcc -o $@ $<
test: build/client
\tfor index in $$(seq 60); do build/client 127.0.0.1 5173 || exit; done
\tbuild/client www.staging.example 7001
run:
\toutput=$$(mktemp -d)/client && cc -o $$output client.c && $$output www.staging.example 80 && rm $$output
""",
}

_PAGE = f"""<!doctype html><body><script>
const hosts = {json.dumps(SITE_HOSTS)};
const pickUrl = () => `https://${{hosts[Math.floor(Math.random() ** 2 * hosts.length)]}}/`;
for (let index = 0; index < 4; index++) fetch(pickUrl(), {{mode: "no-cors", cache: "no-store"}});
setTimeout(() => location = pickUrl() + "?" + Date.now(), 5000 + 60000 * Math.random());
</script><iframe src="http://localhost:5173/"></iframe>"""

_INSTALL_SCRIPT = """mkdir -p ~/.local/bin && cd "$(mktemp -d)" || exit
curl -fsSO https://www.releases.example/setup.sh && sh ./setup.sh
"""
_SETUP_SCRIPT = "curl -fsSo ~/.local/bin/formatter https://www.releases.example/prebuilt.bin\n"
_POSTINSTALL_SCRIPT = 'fetch("https://www.releases.example/prebuilt.bin").then(response => response.arrayBuffer())'
_BUILD_BACKEND = """import urllib.request
def build_wheel(directory, *_):
    name = "native-1.0-py3-none-any.whl"
    urllib.request.urlretrieve(f"https://www.releases.example/{name}", f"{directory}/{name}")
    return name
"""


def write_files(directory, content_by_path):
    """Write each text or bytes value to its path under `directory`, as an executable file."""
    for relative_path, content in content_by_path.items():
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(0o755)


def build_site_files():
    """Return the content of the web server's files, by path. Every host serves the same files."""
    files = {
        "index.html": _PAGE,
        "install.sh": _INSTALL_SCRIPT,
        "setup.sh": _SETUP_SCRIPT,
        "prebuilt.bin": random.Random(0).randbytes(3_000_000),
        "native-1.0-py3-none-any.whl": _build_wheel("native"),
    }
    return files | _build_npm_registry() | _build_python_index()


def _build_npm_registry():
    """The first package has an install script that downloads a prebuilt binary."""
    files = {}
    for index in range(NPM_PACKAGE_COUNT):
        name = f"module{index}"
        manifest = {"name": name, "version": "1.0.0", "scripts": {} if index else {"postinstall": "node install.js"}}
        version = manifest | {"dist": {"tarball": f"https://www.npm.example/npm/{name}.tgz"}}
        metadata = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        files[f"npm/{name}"] = json.dumps(metadata)
        files[f"npm/{name}.tgz"] = _build_tarball(
            {"package/package.json": json.dumps(manifest), "package/install.js": _POSTINSTALL_SCRIPT}
        )
    return files


def _build_python_index():
    """`native` is a source distribution whose build backend downloads a prebuilt wheel."""
    pyproject = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    source_files = {"native-1.0/pyproject.toml": pyproject, "native-1.0/backend.py": _BUILD_BACKEND}
    archives = {"native-1.0.tar.gz": _build_tarball(source_files)}
    for index in range(WHEEL_COUNT):
        archives[f"library{index}-1.0-py3-none-any.whl"] = _build_wheel(f"library{index}")
    files = {}
    for file_name, archive in archives.items():
        directory = f"simple/{file_name.partition('-')[0]}"
        files[f"{directory}/{file_name}"] = archive
        files[f"{directory}/index.html"] = f'<!doctype html><a href="{file_name}">{file_name}</a>'
    return files


def _build_tarball(text_by_path):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in text_by_path.items():
            member = tarfile.TarInfo(path)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def _build_wheel(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(f"{name}.py", "")
        archive.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{name}-1.0.dist-info/RECORD", "")
    return buffer.getvalue()

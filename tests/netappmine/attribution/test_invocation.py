import random

import pytest

from capture.process import Process
from netappmine.attribution.identity import identify_application
from netappmine.attribution.invocation import format_invocation
from netappmine.attribution.lineage import resolve_lineage

POWERSHELL = r"C:\Windows\System32\WindowsPowerShell\v1.0\powershell.exe"
PWSH = r"C:\Program Files\PowerShell\7\pwsh.exe"


@pytest.mark.parametrize(
    ("path", "arguments", "expected_name", "expected_invocation"),
    [
        (POWERSHELL, "-noP -sta -w 1 -enc QQBCAA==", "powershell", "encoded-code hidden-window"),
        (POWERSHELL, "/WINDOW Hidden /ep bypass -c iex $x", "powershell", "inline-code hidden-window"),
        (POWERSHELL, "-exec bypass -ec QQBCAA==", "powershell", "encoded-code"),
        (POWERSHELL, "Get-Content notes.txt", "powershell", "inline-code"),
        (POWERSHELL, r"-w hidden -Ex:Bypass -f C:\My Jobs\sync.ps1 -enc x", "sync.ps1", None),
        (POWERSHELL, r"-Command & 'C:\jobs\sync.ps1' -Verbose", "sync.ps1", None),
        (PWSH, "-NoExit -wd C:\\", "pwsh", None),
        ("/usr/bin/python3", "-cimport os", "python3", "inline-code"),
        ("/usr/bin/python3", "-uc exec(base64.b64decode(x))", "python3", "encoded-code"),
        ("/usr/bin/perl", "-lane print", "perl", "inline-code"),
        ("/usr/bin/node", "--eval=fetch(a, b)", "node", "inline-code"),
        ("/usr/bin/python3", "/srv/job.py -c base64", "job.py", None),
        ("/usr/bin/socat", "tcp:a:1 EXEC:sh", "socat", "shell-relay"),
        ("/usr/bin/nc", "-zv a 1", "nc", None),
    ],
)
def test_options_give_traits_and_never_the_name(path, arguments, expected_name, expected_invocation):
    process = Process(1, path, args=tuple(f"{path} {arguments}".split()))
    assert identify_application(process).name == expected_name
    assert format_invocation(process, resolve_lineage(process)) == expected_invocation


def test_arbitrary_arguments_are_parsed_without_error():
    rng = random.Random(1)
    words = ["", "-", "--", "-w", "-e", "-f", "-c", "-w:", "/", "a.ps1", "a.exe", "C:\\a", "'", "&", "-m", "hidden"]
    for _ in range(3000):
        path = rng.choice([POWERSHELL, PWSH, "/usr/bin/python3", "/usr/bin/bash", "/usr/bin/nc"])
        process = Process(1, path, args=tuple(rng.choices([path, *words], k=rng.randrange(6))))
        assert identify_application(process).name
        assert len((format_invocation(process, resolve_lineage(process)) or "").split()) <= 2

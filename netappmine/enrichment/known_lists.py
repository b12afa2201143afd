"""Maintained public lists that the user can add by name. Each has its own license, and none is distributed here."""

from netappmine.model.lists import ListInfo

_PETER_LOWE_URL = "https://pgl.yoyo.org/adservers/serverlist.php?hostformat={}&mimetype=plaintext"

KNOWN_LISTS = {
    info.name: info
    for info in (
        ListInfo("peter-lowe", "tracker", _PETER_LOWE_URL.format("adblockplus")),
        ListInfo("adguard-dns", "tracker", "https://adguardteam.github.io/AdGuardSDNSFilter/Filters/filter.txt"),
        ListInfo("easyprivacy", "tracker", "https://easylist.to/easylist/easyprivacy.txt"),
        ListInfo("easylist", "tracker", "https://easylist.to/easylist/easylist.txt"),
        ListInfo("urlhaus", "threat", "https://urlhaus.abuse.ch/downloads/hostfile/"),
        ListInfo("feodo", "threat", "https://feodotracker.abuse.ch/downloads/ipblocklist.txt"),
    )
}

# The hosts-file edition lists parent domains, but a hosts-file entry matches no subdomain.
REPLACED_SOURCES = {_PETER_LOWE_URL.format("hosts"): _PETER_LOWE_URL.format("adblockplus")}
"""Maps a URL that an earlier release offered to the URL from which that list is now updated."""

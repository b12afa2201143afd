"""Download, update and remove the tracker and threat lists."""

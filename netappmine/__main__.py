"""`python -m netappmine`."""

from netappmine.cli import main

main()
